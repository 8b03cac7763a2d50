//! Every SSE reader here validates UTF-8 and adds up the length of each event's data.

use std::convert::Infallible;
use std::hint::black_box;

use blade_sse_core::Tokenizer;
use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use futures_lite::stream;
use sse_core::{SseDecoder, SseEvent};

const EVENTS: usize = 2000;

fn blade_sse(chunks: &[Bytes]) -> usize {
    let (mut tokenizer, mut total) = (Tokenizer::new(64 << 20), 0);
    for chunk in chunks {
        let outcome = tokenizer.feed(chunk, |block| {
            simdutf8::basic::from_utf8(block.data.unwrap_or_default())
                .map(|data| total += data.len())
        });
        assert!(outcome.is_ok());
    }
    total
}

fn sse_core(chunks: &[Bytes]) -> usize {
    let (mut decoder, mut total) = (SseDecoder::new(), 0);
    for chunk in chunks {
        let mut rest = &chunk[..];
        while let Some(Ok(SseEvent::Message(event))) = decoder.next(&mut rest) {
            total += event.data.len();
        }
    }
    total
}

fn sseer(chunks: &[Bytes]) -> usize {
    let source = stream::iter(chunks.iter().cloned().map(Ok::<_, Infallible>));
    let events = stream::block_on(sseer::EventStreamBytes::new(source));
    events.map(|event| event.unwrap().data.len()).sum()
}

/// The floor: it finds the line ends and does nothing with them.
fn memchr_scan(chunks: &[Bytes]) -> usize {
    let size = |chunk: &Bytes| chunk.len() - memchr::memchr2_iter(b'\n', b'\r', chunk).count();
    chunks.iter().map(size).sum::<usize>() - EVENTS * "data:".len()
}

fn chat_event(text: &str) -> Bytes {
    let head = r#""id":"chatcmpl-9f3b7c1e5a2d4086b1c7","object":"chat.completion.chunk","created":1767225600,"model":"deepseek-chat-v3""#;
    let choice = format!(r#"{{"index":0,"delta":{{"content":"{text}"}},"finish_reason":null}}"#);
    format!("data:{{{head},\"choices\":[{choice}]}}\n\n").into()
}

fn compare(criterion: &mut Criterion) {
    let words = [" the", "包裹", " parcel", "，", " is", "明天上午", " tomorrow"];
    let events: Vec<_> = (0..EVENTS).map(|n| chat_event(words[n * n % 1009 % 7])).collect();
    let body = events.concat();
    let reads: Vec<_> = body.chunks(16 << 10).map(Bytes::copy_from_slice).collect();
    let contenders = [
        ("blade-sse", blade_sse as fn(&[Bytes]) -> usize),
        ("sse-core", sse_core),
        ("sseer", sseer),
        ("memchr", memchr_scan),
    ];
    for (case, chunks) in [("one event", &events), ("16 KiB", &reads)] {
        let mut group = criterion.benchmark_group(case);
        group.throughput(Throughput::Elements(EVENTS as u64));
        for (name, read) in contenders {
            assert_eq!(read(chunks), body.len() - EVENTS * "data:\n\n".len(), "{name}");
            group.bench_function(name, |bencher| bencher.iter(|| read(black_box(chunks))));
        }
    }
}

criterion_group!(benches, compare);
criterion_main!(benches);
