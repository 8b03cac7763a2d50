#![no_main]

use blade_sse_core::dechunker::{BodyEnd, Dechunker};

fn read(input: &[u8], read_size: usize) -> (Vec<u8>, Option<BodyEnd>) {
    let (mut dechunker, mut body) = (Dechunker::default(), Vec::new());
    for read in input.chunks(read_size) {
        dechunker.feed(read, |piece| body.extend_from_slice(piece));
    }
    (body, dechunker.end())
}

// Any bytes must read alike at any cut, and must come back whole once they are chunked.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [read_size, chunk_size, bytes @ ..] = input {
        let read_size = usize::from(*read_size) + 1;
        assert_eq!(read(bytes, read_size), read(bytes, usize::MAX));

        let mut chunked = Vec::new();
        for chunk in bytes.chunks(usize::from(*chunk_size) + 1).chain([&[][..]]) {
            chunked.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        assert_eq!(read(&chunked, read_size), (bytes.to_vec(), Some(BodyEnd::Clean)));
    }
});
