use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use cotter_tools::Fault;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn edit(folder: &Folder, name: &str, edits: &[(&str, &str)]) -> Output {
    let edits: Vec<_> =
        edits.iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect();
    folder.run("edit", json!({"path": name, "edits": edits}))
}

#[test]
fn only_the_matched_span_changes() {
    for (before, edits, after) in [
        ("a = “q” # x² — ﬁ", &[("a = \"q\"", "b")][..], "b # x² — ﬁ"),
        ("“a” ²\nb — ﬁ \n", &[("\"a\"", "A"), ("b", "B")], "A ²\nB — ﬁ \n"),
        ("say \"a\" say “a”", &[("say \"a\"", "x")], "x say “a”"),
        ("a b\tc d e f g", &[("\t", "_")], "a b_c d e f g"),
        ("let\u{a0}co\u{a0}x", &[("let co ", "n ")], "n x"),
        ("f() {  \n}\t \nz", &[("f() {\n} ", "g")], "g\nz"),
        ("cafe\u{301}  \n", &[("café", "tea")], "tea  \n"),
        ("\u{feff}a\r\nb\nc\r\n", &[("a\nb\nc", "1\n2")], "\u{feff}1\r\n2\r\n"),
        ("a\r\nb\r\n", &[("\nb", "\nc\nd")], "a\r\nc\r\nd\r\n"),
    ] {
        let folder = Folder::holding(before);
        let output = edit(&folder, "a", edits);
        assert_eq!(String::from_utf8(folder.bytes("a")).unwrap(), after, "{output:?}");
    }
    let latin = Folder::holding(b"caf\xe9 \xe2\x80\x93\nx=1");
    edit(&latin, "a", &[("x=1", "x=2"), ("-", "+")]);
    assert_eq!(latin.bytes("a"), b"caf\xe9 +\nx=2");
}

#[test]
fn each_refusal_has_its_own_fault_and_leaves_the_file() {
    for (before, edits, fault) in [
        ("let count = 1", &[("let co ", "let n ")][..], Fault::NoMatch),
        ("ﬁ", &[("f", "g")], Fault::NoMatch),
        ("a", &[("a", "b"), ("  ", "c")], Fault::NoMatch),
        ("}\n}\n}", &[("}\n}", "x")], Fault::Ambiguous),
        ("“a” „a“", &[("\"a\"", "x")], Fault::Ambiguous),
        ("abc", &[("ab", "x"), ("bc", "y")], Fault::Overlap),
        ("abc", &[("a", "ab"), ("bc", "c")], Fault::NoChange),
        ("abc", &[("", "x")], Fault::InvalidArguments),
        ("abc", &[], Fault::InvalidArguments),
    ] {
        let folder = Folder::holding(before);
        assert_eq!(edit(&folder, "a", edits).details.error, Some(fault), "{before} {edits:?}");
        assert_eq!(folder.bytes("a"), before.as_bytes());
    }
}

#[test]
fn the_diff_is_numbered_and_leaves_out_what_is_far_from_a_change() {
    let folder =
        Folder::holding((1..=30).map(|number| format!("<{number}>\n")).collect::<String>());
    let details = edit(&folder, "a", &[("<29>\n", ""), ("<2>", "two\nmore")]).details;
    assert_eq!(details.first_changed_line, Some(2));
    let expected = "  1 <1>|- 2 <2>|+ 2 two|+ 3 more|  3 <3>|  4 <4>|  5 <5>|  6 <6>|    ...| 25 <25>| 26 <26>| 27 <27>| 28 <28>|-29 <29>| 30 <30>|";
    assert_eq!(details.diff.unwrap().replace('\n', "|"), expected);
}

#[test]
fn changes_to_one_file_take_turns_under_any_of_its_names() {
    let folder = Folder::holding((0..24).map(|number| format!("<{number}>")).collect::<String>());
    std::os::unix::fs::symlink("a", folder.path("link")).unwrap();
    std::thread::scope(|scope| {
        for number in 0..24 {
            let folder = &folder;
            scope.spawn(move || {
                edit(folder, ["a", "link"][number % 2], &[(&format!("<{number}>"), "x")])
            });
        }
    });
    assert_eq!(folder.bytes("a"), [b'x'; 24]);
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &[&[u8]] = &[
        b"a",
        b"a\n",
        b"\n",
        b"\r\n",
        b" ",
        b"\t\n",
        b"\xe9",
        "“ﬁ²—”".as_bytes(),
        b"\xef\xbb\xbf",
        b"-- x\n",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..25).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 250, rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn bytes_outside_the_spans_stay_and_the_patch_gives_the_new_file(
        pieces in prop::collection::vec((noise(), any::<bool>(), "[ab\n]{0,6}"), 1..4),
        end in noise(),
        name in prop::sample::select(&["a", "a b", "é\"\t"][..]),
    ) {
        let (mut before, mut expected, mut edits) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (kept, is_fuzzy, new)) in pieces.iter().enumerate() {
            let written = if *is_fuzzy { format!("<“{number}” \r\n>") } else { format!("<\"{number}\"\n>") };
            before.extend([kept, written.as_bytes()].concat());
            expected.extend([kept, new.replace('\n', if *is_fuzzy { "\r\n" } else { "\n" }).as_bytes()].concat());
            edits.insert(0, (format!("<\"{number}\"\n>"), new.as_str()));
        }
        before.extend(&end);
        let folder = Folder::new();
        fs::write(folder.path(name), &before).unwrap();
        let details = edit(&folder, name, &edits.iter().map(|(old, new)| (old.as_str(), *new)).collect::<Vec<_>>()).details;
        let after = folder.bytes(name);
        prop_assert_eq!(&after, &[expected, end].concat());

        fs::write(folder.path(name), &before).unwrap();
        let patch = details.patch.map_or_else(|| BASE64_STANDARD.decode(details.patch_base64.unwrap()).unwrap(), String::into_bytes);
        fs::write(folder.path("patch"), &patch).unwrap();
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).args(["apply", "patch"]).current_dir(folder.path(""));
        prop_assert!(git.output().unwrap().status.success(), "{}", String::from_utf8_lossy(&patch));
        prop_assert_eq!(folder.bytes(name), after);
    }
}
