mod oracle;

use blade_sse_core::unicode;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const LINE_PIECES: &[&[u8]] = &[
    b"data",
    b"data:",
    b"data: ",
    b"event:",
    b"id:",
    b"retry:",
    b":",
    b" ",
    b"7",
    b"+",
    b"x",
    b"\n",
    b"\n",
    b"\n\n",
    b"\r",
    b"\r\n",
    b"\0",
    b"\xEF\xBB\xBF",
    b"\xEF",
    b"\xFF",
];
const JSON_PIECES: &[&[u8]] = &[
    b"",
    b"\"",
    b"\\",
    b",",
    b"}",
    b"[",
    b" ",
    b"\n",
    b"\r",
    b"\n\n",
    b"\ndata:",
    b"0",
    b"-",
    b"\x01",
    b"\xE4",
    b"\\ud83c",
    b"\\ud83c\\udf3f",
    b"\\u4e2d",
    b"\\/",
    b",\"text\":\"b\"",
    b",\"t\\u0065xt\":1",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tokenizer_equals_the_naive_reader(
        pieces in prop::collection::vec(select(LINE_PIECES), 0..60),
        read_size in 1usize..80,
        limit in 3usize..120,
    ) {
        oracle::check_tokenizer(&pieces.concat(), read_size, limit);
    }

    #[test]
    fn shortcut_equals_a_full_parse(
        text in ".{1,40}",
        changes in prop::collection::vec((any::<Index>(), 0usize..2, select(JSON_PIECES)), 0..3),
        read_size in 1usize..900,
    ) {
        let mut changed = oracle::frame(77, &serde_json::to_string(&text).unwrap());
        for (place, removed, piece) in changes {
            let place = place.index(changed.len());
            changed.splice(place..place + removed, piece.iter().copied());
        }
        let body = [oracle::first_frames(), changed.repeat(3), oracle::first_frames()].concat();
        prop_assert!(oracle::check_classifier(&body, read_size) >= 3);
    }

    #[test]
    fn narrow_text_is_its_utf16(text in "([a-z ]{0,40}|[é-ж]{0,9}|[一-龥]{0,30}){0,12}|([一-龥]{20,60}[aé]?){1,4}") {
        let mut units = vec![0xFFFF; unicode::measure(&text).0];
        unicode::write_narrow(&text, &mut units);
        prop_assert_eq!(unicode::narrow_to_utf8(&units).unwrap(), text.as_bytes());
        prop_assert_eq!(units, text.encode_utf16().collect::<Vec<_>>());

        let [head, middle, tail] = unicode::split_ascii_ends(text.as_bytes());
        prop_assert_eq!([head, middle, tail].concat(), text.as_bytes());
        prop_assert_eq!(middle, text.trim_matches(|c: char| c.is_ascii()).as_bytes());
    }
}
