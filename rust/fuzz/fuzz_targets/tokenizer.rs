#![no_main]

#[allow(dead_code)]
#[path = "../../core/tests/oracle/mod.rs"]
mod oracle;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [read_size, limit, body @ ..] = input {
        oracle::check_tokenizer(body, usize::from(*read_size) + 1, usize::from(*limit) * 8 + 3);
    }
});
