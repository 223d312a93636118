//! Turns `.loc` directives into the lines that messages name.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sgc_image::ptx::Position;

use crate::report::Site;

pub struct Sites {
    files: FxHashMap<u32, Arc<str>>,
    files_of_cub: FxHashSet<u32>,
    list: Vec<Site>,
    indices: FxHashMap<Site, u32>,
    /// For each position, where it was last seen from: the innermost line of the function's own file.
    own_lines: FxHashMap<Position, Position>,
    current: Option<u32>,
}

impl Sites {
    pub fn new(files: &[(u32, String)]) -> Self {
        let files_of_cub = files.iter().filter(|(_, path)| path.contains("/cub/") && path.ends_with(".cuh"));
        let files_of_cub = files_of_cub.map(|&(number, _)| number).collect();
        let files = files.iter().map(|(number, path)| (*number, path.rsplit('/').next().unwrap_or(path).into()));
        let (indices, own_lines) = Default::default();
        Self { files: files.collect(), files_of_cub, list: Vec::new(), indices, own_lines, current: None }
    }

    pub fn start_function(&mut self) {
        self.current = None;
    }

    pub fn move_to(&mut self, position: Position, inlined_at: Option<Position>) {
        let caller = inlined_at.map(|caller| self.own_lines.get(&caller).copied().unwrap_or(caller));
        let own = caller.filter(|caller| caller.file != position.file || position.line == 0).unwrap_or(position);
        self.own_lines.insert(position, own);
        // Line 0 marks code that the compiler merged from several lines.
        let Some(file) = self.files.get(&own.file).filter(|_| own.line != 0) else { return };
        let inlined = self.files.get(&position.file).filter(|_| own.file != position.file && position.line != 0);
        let (inlined, is_in_cub) =
            (inlined.map(|it| (it.clone(), position.line)), self.files_of_cub.contains(&position.file));
        let site = Site { file: Some(file.clone()), line: own.line, inlined, is_in_cub };
        self.current = Some(self.index(site));
    }

    /// The site of an instruction on this line of the PTX.
    pub fn at(&mut self, line: u32) -> u32 {
        self.current.unwrap_or_else(|| self.index(Site { file: None, line, inlined: None, is_in_cub: false }))
    }

    fn index(&mut self, site: Site) -> u32 {
        *self.indices.entry(site).or_insert_with_key(|site| {
            self.list.push(site.clone());
            self.list.len() as u32 - 1
        })
    }

    pub fn into_list(self) -> Vec<Site> {
        self.list
    }
}
