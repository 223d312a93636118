use super::*;
use crate::testing::{jumble, noise};

/// The words that stay, and whether the text has device code.
fn kept(text: &[u8]) -> (Vec<String>, bool) {
    let files = [Tokens::of(text)];
    let macros = Macros::of(&files);
    let mut selection = Selection::new(&files, &macros, &[], false);
    let edits = selection.edits().remove(0);
    let stays = |token: &&tokens::Token| token.is_word && edits.iter().all(|(span, _)| *span != token.span);
    let words = files[0].code.iter().filter(stays).map(|token| token.text.clone()).collect();
    // Whatever the errors are, giving way to them comes to an end.
    let errors: Vec<_> = (1..4).map(|line| (0, line, "error")).collect();
    assert!((0..MOST_COMPILES).any(|_| !selection.give_way(&errors)), "{}", text.escape_ascii());
    selection.edits();
    library::prelude(&selection, &BTreeSet::new());
    (words, selection.has_device_code())
}

#[test]
fn keeps_just_the_declarations_that_a_kernel_names() {
    let forms = [
        "int NAME(int x) { if (x) { return 1; } return 2; }",
        "template <typename T, int N = (3 > 2)> inline auto NAME(T x) -> decltype(x) { return x; }",
        "struct NAME : Base<int> { int x; NAME() : x{1}, y(2) {} ~NAME() {} };",
        "typedef struct { float x; } NAME;",
        "typedef void (*NAME)(int);",
        "using NAME = Pair<int, float>;",
        "enum class Tag : int { NAME_first = 1 << 2, NAME };",
        "static const int NAME_other = 1, NAME[2] = {1, 2};",
        "std::function<void(int)> NAME = [](int) { return; };",
        "struct __align__(16) NAME { float x; };",
        "namespace outer::inner { extern \"C\" { void NAME(); } }",
        "template <class> struct NAME; template <> struct NAME<float> { static constexpr int size = 4; };",
        "#if A\nvoid NAME(int x) {\n#else\nvoid NAME() {\n#endif\n}",
        "#if 0\n} it's {{\n#endif\n__host__ __device__ void NAME() {}",
        "void NAME() try { run(); } catch (...) { stop(); }",
    ];
    let mut random = fastrand::Rng::with_seed(10);
    for _ in 0..500 {
        let (mut text, mut used, mut unused) = (String::new(), Vec::new(), Vec::new());
        for name in (0..random.usize(..8)).map(|index| format!("name{index}")) {
            text += &noise(&mut random, "__global__ void decoy() {");
            text += &(forms[random.usize(..forms.len())].replace("NAME", &name).replace("Tag", &format!("Tag{name}"))
                + "\n");
            (if random.bool() { &mut used } else { &mut unused }).push(name);
        }
        text += &format!(
            "__global__ void kernel() {{ use({}); }}\nint main() {{ use({}); }}",
            used.join(","),
            unused.join(",")
        );
        let (words, has_device_code) = kept(text.as_bytes());
        let count = |name: &String| words.iter().filter(|&word| word == name).count();
        assert!(has_device_code && used.iter().all(|name| count(name) >= 2), "{text}");
        assert!(unused.iter().chain([&"main".into()]).all(|name| count(name) == 0), "{text}");
    }
}

#[test]
fn takes_any_text() {
    let pieces = [
        "__global__ ",
        "struct ",
        "enum ",
        "namespace ",
        "operator",
        "using ",
        "const ",
        "a ",
        "M",
        "{",
        "}",
        "(",
        ")",
        "<",
        ">",
        "<<<",
        "::",
        ":",
        ";",
        "=",
        ",",
        "*",
        "~",
        "\n",
        "\n#if 0\n",
        "\n#else\n",
        "\n#define M ",
        "\n#",
    ];
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..20_000 {
        let text = jumble(&mut random, &pieces, 30);
        let (words, _) = kept(&text);
        assert!(words.len() <= text.len());
    }
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    for opening in ["namespace a {", "struct a {"] {
        let text = opening.repeat(20_000) + &"};".repeat(20_000) + "__global__ void k() {}";
        assert!(Selection::new(&[Tokens::of(text.as_bytes())], &Macros::of(&[]), &[], false).has_device_code());
    }
}
