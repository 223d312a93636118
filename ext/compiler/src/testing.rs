//! Inputs for property tests.

use fastrand::Rng;

/// Up to `most` of the pieces, in any order, with a random byte now and then.
pub fn jumble(random: &mut Rng, pieces: &[&str], most: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for _ in 0..random.usize(..=most) {
        match random.u8(..12) {
            0 => text.push(random.u8(..)),
            _ => text.extend(pieces[random.usize(..pieces.len())].bytes()),
        }
    }
    text
}

/// Text that a scanner must pass over, whatever `decoy` holds. The decoy is one line with no backslash.
pub fn noise(random: &mut Rng, decoy: &str) -> String {
    match random.u8(..8) {
        0 => format!("// {decoy}\n"),
        1 => format!("// continued \\\n{decoy}\n"),
        2 => format!("/* it's\n{decoy}\n**/\n"),
        3 => format!("auto s = \"{}\";\n", decoy.replace('"', "\\\"")),
        4 => format!("auto r = u8R\"x(\n)\"\n{decoy}\n)x\";\n"),
        5 => format!("int n = 1'000; /*'\n{decoy}\n*/\n"),
        6 => "char q = '\"'; auto open = \"/*\";\n".into(),
        _ => "#error don't\n".into(),
    }
}
