//! `read` and `write`.

use std::io::Cursor;
use std::os::unix::fs::{PermissionsExt, symlink};

use base64::prelude::{BASE64_STANDARD, Engine};
use cotter_tools::{Cap, Fault};
use image::{ImageFormat, RgbImage};
use serde_json::json;

use super::*;

#[test]
fn a_last_line_end_starts_no_line() {
    let folder = Folder::holding("a\nb\nc\n");
    let read = |offset: Value, limit: Value| {
        folder.run("read", json!({"path": "a", "offset": offset, "limit": limit}))
    };
    let whole = read(Value::Null, 3.into());
    assert_eq!((text(&whole).as_str(), whole.details.next_offset), ("a\nb\nc\n", None));
    assert_eq!(read("2".into(), 1.into()).details.next_offset, Some(3));
    assert!(text(&read(4.into(), Value::Null)).contains("has 3 lines"));
    for limit in [json!(0), json!(-1), json!(1.5), json!("many")] {
        assert_eq!(read(1.into(), limit).details.error, Some(Fault::InvalidArguments));
    }
}

#[test]
fn following_the_offsets_gives_the_whole_file() {
    for (width, cap) in [(3, Cap::Lines), (300, Cap::Bytes)] {
        let lines: Vec<_> = (0..5000).map(|number| format!("{number:é>width$}")).collect();
        let (folder, mut offset, mut seen) =
            (Folder::holding(lines.join("\n")), Some(1), Vec::new());
        while let Some(from) = offset {
            let page = folder.run("read", json!({"path": "a", "offset": from}));
            offset = page.details.next_offset;
            assert_eq!(page.details.truncated_by, offset.map(|_| cap));
            seen.extend(text(&page).split("\n\n").next().unwrap().lines().map(String::from));
        }
        assert_eq!(seen, lines);
    }
}

#[test]
fn a_line_over_the_cap_gives_its_start_and_a_way_on() {
    let page = Folder::holding("€".repeat(30_000) + "\nnext").run("read", json!({"path": "a"}));
    assert!(text(&page).starts_with(&("€".repeat(17_066) + "\n\n[Line 1 has 90001 bytes")));
    assert_eq!(page.details.next_offset, Some(2));
}

#[test]
fn what_is_no_text_is_named_and_never_waited_for() {
    let folder = Folder::holding(b"\x7fELF\0\0\0\xff");
    assert_eq!(text(&folder.run("read", json!({"path": "a"}))), "a is a binary file of 8 bytes.");
    folder.run("bash", json!({"command": "mkfifo pipe; ln -s loop loop"}));
    for path in ["pipe", "/dev/zero", "loop"] {
        for tool in ["read", "edit"] {
            let output = folder.run(tool, json!({"path": path, "oldText": "a", "newText": "b"}));
            assert_eq!(output.details.error, Some(Fault::Io), "{tool} {path}");
        }
    }
    assert_eq!(
        folder.run("write", json!({"path": "pipe", "content": ""})).details.error,
        Some(Fault::Io)
    );
}

#[test]
fn a_name_is_healed_only_where_it_does_not_exist() {
    let folder = Folder::new();
    for name in ["@b", "b", "c", "x y", "1\u{202f}PM.txt", "d’e\u{301}"] {
        fs::write(folder.path(name), name).unwrap();
    }
    for (given, found) in [
        ("@b", "@b"),
        ("@c", "c"),
        ("x\u{a0}y", "x y"),
        ("1 PM.txt", "1\u{202f}PM.txt"),
        ("d'é", "d’e\u{301}"),
    ] {
        assert_eq!(text(&folder.run("read", json!({"path": given}))), found);
    }
}

#[test]
fn an_image_is_told_by_its_content_and_made_fit_to_send() {
    let encoded = |width, format| {
        let mut bytes = Vec::new();
        RgbImage::new(width, 30).write_to(&mut Cursor::new(&mut bytes), format).unwrap();
        bytes
    };
    let read = |bytes: &[u8]| Folder::holding(bytes).run("read", json!({"path": "a"}));
    for (width, format, sent, sent_width) in [
        (40, ImageFormat::Gif, ImageFormat::Gif, 40),
        (40, ImageFormat::WebP, ImageFormat::WebP, 40),
        (40, ImageFormat::Bmp, ImageFormat::Png, 40),
        (4000, ImageFormat::Png, ImageFormat::Png, 2000),
        (4000, ImageFormat::Jpeg, ImageFormat::Jpeg, 2000),
    ] {
        let Content::Image { data, mime_type } = &read(&encoded(width, format)).content[1] else {
            panic!("{format:?}")
        };
        let picture =
            image::load_from_memory_with_format(&BASE64_STANDARD.decode(data).unwrap(), sent)
                .unwrap();
        assert_eq!((mime_type.as_str(), picture.width()), (sent.to_mime_type(), sent_width));
    }
    let png = encoded(40, ImageFormat::Png);
    let animation = b"\0\0\0\x08acTL\0\0\0\x01\0\0\0\0\xb4\x2d\xe9\xa0";
    for (bytes, why) in [
        (&[&png[..33], animation, &png[33..]].concat()[..], "animated"),
        (&png[..50], "cannot be decoded"),
        (b"\xff\xd8\xff\xf7\0\x0b", "binary file of 6 bytes"),
    ] {
        assert!(text(&read(bytes)).contains(why), "{why}");
    }
}

#[test]
fn a_write_keeps_links_and_the_mode_and_leaves_nothing_else() {
    let folder = Folder::holding("old");
    fs::set_permissions(folder.path("a"), fs::Permissions::from_mode(0o751)).unwrap();
    symlink("a", folder.path("link")).unwrap();
    symlink("new/deep/file", folder.path("dangling")).unwrap();
    let reader = fs::File::open(folder.path("a")).unwrap();
    for path in ["link", "dangling"] {
        assert!(!folder.run("write", json!({"path": path, "content": "new"})).is_error);
        assert!(folder.path(path).is_symlink() && folder.bytes(path) == b"new");
    }
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old", "it was replaced at once");
    assert_eq!(folder.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o751);

    fs::hard_link(folder.path("a"), folder.path("twin")).unwrap();
    folder.run("write", json!({"path": "twin", "content": "x"}));
    assert_eq!(
        (folder.bytes("a"), folder.path("").read_dir().unwrap().count()),
        (b"x".to_vec(), 5)
    );
}
