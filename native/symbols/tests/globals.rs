mod harness;

use gtrace_symbols::writable_globals;

const IMAGES: [(&str, &[u8]); 4] = [
    ("cubin", include_bytes!("images/globals.cubin")),
    ("LZ4", include_bytes!("images/lz4.fatbin")),
    ("zstd", include_bytes!("images/zstd.fatbin")),
    ("PTX", include_bytes!("images/ptx.fatbin")),
];

#[test]
fn every_form_of_an_image_gives_its_variables_and_nothing_else() {
    for (form, image) in IMAGES {
        let expected = ["_ZN5space6nestedE", "counter", "hidden", "shared_with_host", "table"];
        assert_eq!(writable_globals(image), expected, "{form}");
    }
}

#[test]
fn ptx_declarations_are_told_from_lookalikes() {
    let text = br#"
        .file 1 "a .global .u32 in_string;"
        // .global .u32 in_comment;
        /* .global .u32 in_block_comment; */
        .extern .global .u32 elsewhere;
        .global .texref texture;
        .const .u32 constant;
        .visible .global .align 8 .u64 pointers[2] = {generic(elsewhere), constant};
        .weak .global .attribute(.managed) .u32 first, second = 2;
        .entry run(.param .u64 .ptr .global .align 1 parameter) {
            ld.global.u32 %r1, [elsewhere];
            .global .u32 in_function;
        }"#;
    let image = [text.as_slice(), b"\0 .global .u32 after_the_end;"].concat();
    assert_eq!(writable_globals(&image), ["first", "in_function", "pointers", "second"]);
}

/// A fat binary of (source file, architecture, PTX text).
fn fat_binary(entries: &[(&[u8; 4], u32, &str)]) -> Vec<u8> {
    let mut body = Vec::new();
    for (source, architecture, text) in entries {
        let mut header = [0; 17];
        (header[0], header[1], header[2], header[7]) = (1, 68, text.len() as u32, *architecture);
        (header[8], header[9], header[16]) = (64, 4, u32::from_le_bytes(**source));
        body.extend(header.iter().flat_map(|word| word.to_le_bytes()));
        body.extend(text.as_bytes());
    }
    let header = [0xBA55_ED50, 16 << 16 | 1, body.len() as u32, 0];
    header.iter().flat_map(|word| word.to_le_bytes()).chain(body).collect()
}

#[test]
fn each_source_file_is_read_at_its_newest_architecture() {
    let image = fat_binary(&[
        (b"a.cu", 75, ".global .u32 a_old;"),
        (b"a.cu", 90, ".global .u32 a_new;"),
        (b"b.cu", 80, ".global .u32 b;"),
    ]);
    assert_eq!(writable_globals(&image), ["a_new", "b"]);
}

#[test]
fn a_host_library_gives_its_exported_writable_data() {
    let source = r#"
        int zeroed, initialised = 3;
        static int local;
        thread_local int per_thread;
        extern const int constant = 4;
        extern int *const relocated = &zeroed;
        extern int imported;
        int function() { return ++local + imported; }"#;
    let library = std::fs::read(harness::shared_library("data", source, &[])).unwrap();
    assert_eq!(writable_globals(&library), ["initialised", "zeroed"]);
}

#[test]
fn damaged_images_cause_no_panic() {
    assert!(writable_globals(b"").is_empty());
    for (_, image) in IMAGES {
        for copy in harness::damaged(image, 1000) {
            writable_globals(&copy);
        }
    }
}
