#![no_main]

#[allow(dead_code)]
#[path = "../../core/tests/oracle/mod.rs"]
mod oracle;

// The input is spliced into a frame that fits a template, which random bytes would never resemble.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [read_size, place, removed, piece @ ..] = input {
        let mut changed = oracle::frame(9, "\"text\"");
        let start = usize::from(*place) % changed.len();
        let end = changed.len().min(start + usize::from(*removed));
        changed.splice(start..end, piece.iter().copied());
        let body = [oracle::first_frames(), changed.repeat(3), oracle::frame(1, "\"end\"")].concat();
        oracle::check_classifier(&body, usize::from(*read_size) * 8 + 1);
    }
});
