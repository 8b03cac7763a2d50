use std::convert::Infallible;

use super::*;

/// Each block as `name|data|id|retry`, and each stray line after a `?`.
#[derive(Default)]
struct Log(Vec<String>);

impl Sink for Log {
    type Error = Infallible;

    fn block(&mut self, block: Block<'_>) -> Result<(), Infallible> {
        let fields = [Some(block.name), block.data, block.id];
        let fields = fields.map(|field| String::from_utf8_lossy(field.unwrap_or(b"-")));
        let retry = block.retry.map_or("-".into(), |retry| retry.to_string());
        self.0.push(format!("{}|{retry}", fields.join("|")));
        Ok(())
    }

    fn stray_line(&mut self, line: &[u8]) -> Result<(), Infallible> {
        self.0.push(format!("?{}", String::from_utf8_lossy(line)));
        Ok(())
    }
}

fn read(body: &str) -> (Vec<String>, Unfinished) {
    let in_reads_of = |size| {
        let (mut tokenizer, mut log) = (Tokenizer::new(100), Log::default());
        body.as_bytes().chunks(size).for_each(|read| tokenizer.feed_to(read, &mut log).unwrap());
        (log.0, tokenizer.finish())
    };
    assert_eq!(in_reads_of(1), in_reads_of(usize::MAX));
    in_reads_of(3)
}

#[test]
fn reads_every_field_and_line_end() {
    let (log, _) = read("\u{feff}event: e\rdata:a\r\ndata:  b\nid: 1\n\n: hi\n\nretry: 5\r\r");
    assert_eq!(log, ["e|a\n b|1|-", "|-|-|5"]);
}

#[test]
fn reports_stray_lines_but_not_comments_or_bad_retries() {
    let (log, _) = read(": {\nretry: x\n data: a\ndata: b\n\n");
    assert_eq!(log, ["? data: a", "|b|-|-"]);
}

#[test]
fn gives_what_the_input_ended_in() {
    let expected = Unfinished { name: b"e".into(), data: Some(b"a\n".into()), stray_line: None };
    assert_eq!(read("event:e\ndata:a\nda").1, expected);
    assert_eq!(read("oops").1.stray_line.unwrap(), b"oops");
    assert_eq!(read("data:a\n\n").1, Unfinished::default());
}

#[test]
fn the_limit_counts_all_the_data_lines_of_a_block() {
    let feed = |body: &[u8]| Tokenizer::new(10).feed_to(body, &mut Log::default());
    assert_eq!(feed(b"data:12345\n\ndata:12345\n\n"), Ok(()));
    assert_eq!(feed(b"data:123\ndata:12"), Err(FeedError::TooLarge));
}

#[test]
fn an_event_inside_one_chunk_is_borrowed() {
    let (chunk, mut count) = (b"event: e\r\ndata: one\r\n\r\ndata:two\n\n", 0);
    let outcome = Tokenizer::new(100).feed(chunk, |block| {
        assert!(chunk.as_ptr_range().contains(&block.data.unwrap().as_ptr()));
        count += 1;
        Ok::<_, Infallible>(())
    });
    assert_eq!((outcome, count), (Ok(()), 2));
}
