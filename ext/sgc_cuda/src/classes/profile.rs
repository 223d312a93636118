//! What `SGC::CU.profile` and `SGC::CU.range` stand on.

use std::ffi::CString;

use magnus::prelude::*;
use magnus::{IntoValue, RArray, Value};
use sgc_driver::nvtx::Ranges;
use sgc_driver::{Activity, Profile, Subject, Total};

use crate::Namespaces;
use crate::convert::Bytes;
use crate::error::Result;
use crate::host::runtime;
use crate::ruby::{Define, Obj, frames, vm, wrapped};

wrapped!(Profile, c"Trace");
wrapped!(Ranges, c"NVTX");

fn begin(limit: u64, library: Bytes) -> Result<Obj<Profile>> {
    frames::LIBRARY.get_or_init(|| library.0);
    Ok(Obj::new(Profile::begin(runtime(), limit as usize)?))
}

/// The figures, the names, the lines, the totals and the activities. The last two refer to names and lines by number.
fn end(profile: Obj<Profile>) -> Result<(Value, Vec<String>, RArray, RArray, RArray)> {
    let (ruby, report) = (vm(), profile.end()?);
    let subject = |Subject { kind, name, line }| (ruby.to_symbol(kind), name, line.map(u32::from));
    let total =
        |(of, Total { calls, duration, least, most, bytes })| (subject(of), calls, duration, least, most, bytes);
    let activity = |it: Activity| {
        let launch = it.launch.map(|(grid, block, registers)| (grid.to_vec(), block.to_vec(), registers));
        (subject(it.subject), it.start, it.duration, it.device, it.stream, it.bytes, launch)
    };
    let spent = [report.waiting, report.compiling].map(|it| it.as_nanos() as u64);
    let figures = (report.duration, report.busy, spent[0], spent[1], report.dropped, report.lost);
    Ok((
        figures.into_value_with(&ruby).as_value(),
        report.names,
        ruby.ary_from_iter(report.lines.iter().map(|(line, text)| (line.get(), ruby.str_from_slice(text)))),
        ruby.ary_from_iter(report.totals.into_iter().map(total)),
        ruby.ary_from_iter(report.activities.into_iter().map(activity)),
    ))
}

fn start_range(ranges: Obj<Ranges>, name: String) -> Result<u64> {
    Ok(ranges.start(&CString::new(name.replace('\0', " ")).unwrap_or_default()))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Profile>::define_class(namespaces.native)?
        .function(c"open", begin)
        .method(c"elapsed", |profile: Obj<Profile>| Ok(profile.elapsed()))
        .method(c"settle", |profile: Obj<Profile>| Ok(profile.settle()?))
        .method(c"close", end);
    Obj::<Ranges>::define_class(namespaces.native)?
        .function(c"load", || Ok(Obj::new(Ranges::load()?)))
        .method(c"start", start_range)
        .method(c"finish", |ranges: Obj<Ranges>, range: u64| {
            ranges.end(range);
            Ok(())
        });
    Ok(())
}
