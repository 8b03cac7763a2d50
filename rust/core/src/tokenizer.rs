//! The WHATWG event-stream algorithm, on bytes, one chunk at a time.

use std::mem;

use crate::recycle;

const BOM: &[u8] = b"\xEF\xBB\xBF";
/// A line that has come this far is part of a large event, and not of an idle stream.
const LARGE_LINE: usize = 2048;

/// The fields between two blank lines. It is an event only if it has `data`.
#[derive(Debug, PartialEq, Eq)]
pub struct Block<'a> {
    /// Empty when the block has no `event` field.
    pub name: &'a [u8],
    pub data: Option<&'a [u8]>,
    /// The new last event id, if this block sets one.
    pub id: Option<&'a [u8]>,
    pub retry: Option<u64>,
    /// The block as it was sent, blank line included, if it lies in one chunk with no stray line.
    pub raw: Option<&'a [u8]>,
}

/// What the input ended in the middle of.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Unfinished {
    pub name: Vec<u8>,
    pub data: Option<Vec<u8>>,
    pub stray_line: Option<Vec<u8>>,
}

/// What a tokenizer gives its blocks to.
pub trait Sink {
    type Error;

    fn block(&mut self, block: Block<'_>) -> Result<(), Self::Error>;

    /// Takes a line that is neither a comment nor one of the four fields.
    fn stray_line(&mut self, _line: &[u8]) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Offered the input at the start of each block. Returns how much of it the sink has dealt
    /// with unaided: nothing, or one whole block that ends in LF. Its id and retry are not kept.
    #[inline(always)]
    fn take_block(&mut self, _input: &[u8]) -> Result<usize, Self::Error> {
        Ok(0)
    }
}

struct Callback<F>(F);

impl<E, F: FnMut(Block<'_>) -> Result<(), E>> Sink for Callback<F> {
    type Error = E;

    #[inline(always)]
    fn block(&mut self, block: Block<'_>) -> Result<(), E> {
        self.0(block)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum FeedError<E> {
    /// The block's data so far plus the current line passed the size limit.
    TooLarge,
    Sink(E),
}

/// A field's value: a slice of the current chunk if possible, a copy if not.
#[derive(Default)]
struct Held {
    copy: Vec<u8>,
    copied: bool,
}

impl Held {
    #[inline]
    fn get<'a>(&'a self, borrowed: Option<&'a [u8]>) -> Option<&'a [u8]> {
        borrowed.or(self.copied.then_some(&self.copy))
    }

    #[inline]
    fn keep(&mut self, borrowed: Option<&[u8]>) {
        if let Some(value) = borrowed {
            self.copy.clear();
            self.copy.extend_from_slice(value);
            self.copied = true;
        }
    }

    #[inline]
    fn clear(&mut self) {
        if mem::take(&mut self.copied) {
            recycle(&mut self.copy);
        }
    }
}

/// The values of the open block that still lie in the chunk being read.
#[derive(Default)]
struct Borrowed<'a> {
    name: Option<&'a [u8]>,
    data: Option<&'a [u8]>,
    id: Option<&'a [u8]>,
    /// The input from the block's first byte on.
    start: Option<&'a [u8]>,
}

#[derive(Default)]
pub struct Tokenizer {
    max_event_size: usize,
    /// The start of a line that a chunk ended in.
    partial_line: Vec<u8>,
    /// False while the input could still be a BOM that a chunk ended in.
    past_bom: bool,
    /// A chunk ended in CR, so an LF that opens the next one ends no line.
    after_cr: bool,
    name: Held,
    data: Held,
    id: Held,
    /// The open block's data, counting a line break after each line.
    data_size: usize,
    block_retry: Option<u64>,
    retry: Option<u64>,
}

impl Tokenizer {
    pub fn new(max_event_size: usize) -> Self {
        Self { max_event_size, ..Self::default() }
    }

    pub fn max_event_size(&self) -> usize {
        self.max_event_size
    }

    /// Whether the input so far ends in a large event, whose memory is worth keeping.
    #[inline]
    pub fn is_in_large_event(&self) -> bool {
        self.partial_line.len() >= LARGE_LINE
    }

    /// The latest reconnection time, in milliseconds.
    pub fn retry(&self) -> Option<u64> {
        self.retry
    }

    /// Calls `emit` for each block that `chunk` completes.
    ///
    /// An error drops the open block and the rest of the chunk: feed nothing after one.
    #[inline]
    pub fn feed<E>(
        &mut self,
        chunk: &[u8],
        emit: impl FnMut(Block<'_>) -> Result<(), E>,
    ) -> Result<(), FeedError<E>> {
        self.feed_to(chunk, &mut Callback(emit))
    }

    /// [`Self::feed`], for a sink that can take some blocks without having them tokenized.
    #[inline(always)]
    pub fn feed_to<S: Sink>(
        &mut self,
        chunk: &[u8],
        sink: &mut S,
    ) -> Result<(), FeedError<S::Error>> {
        let outcome = self.read_lines(chunk, sink);
        if outcome.is_err() {
            self.partial_line = Vec::new();
            self.clear_block();
        }
        outcome
    }

    /// Ends the input and returns the unfinished last block, which WHATWG would drop.
    ///
    /// A line cut inside the word `data` counts as the start of a data line.
    pub fn finish(mut self) -> Unfinished {
        let line = mem::take(&mut self.partial_line);
        let field = if b"data".starts_with(&line) { b"data" } else { &line[..] };
        let mut open = Borrowed::default();
        let is_stray = !line.is_empty() && !self.read_field(field, &mut open);
        let block = self.block(&open);
        let (name, data) = (block.name.into(), block.data.map(Vec::from));
        Unfinished { name, data, stray_line: is_stray.then_some(line) }
    }

    #[inline(always)]
    fn read_lines<S: Sink>(
        &mut self,
        chunk: &[u8],
        sink: &mut S,
    ) -> Result<(), FeedError<S::Error>> {
        let mut rest = if self.past_bom { chunk } else { self.skip_bom(chunk) };
        if rest.is_empty() {
            return Ok(());
        }
        if mem::take(&mut self.after_cr) && rest[0] == b'\n' {
            rest = &rest[1..];
        }

        let is_between_blocks = self.partial_line.is_empty() && self.holds_nothing();
        if is_between_blocks {
            rest = self.offer(rest, sink).map_err(FeedError::Sink)?;
            // A live read mostly ends here.
            if rest.is_empty() {
                return Ok(());
            }
        }
        self.tokenize(rest, is_between_blocks, sink)
    }

    #[inline(never)]
    fn tokenize<S: Sink>(
        &mut self,
        mut rest: &[u8],
        starts_block: bool,
        sink: &mut S,
    ) -> Result<(), FeedError<S::Error>> {
        let mut first_line = Vec::new();
        let mut open = Borrowed { start: starts_block.then_some(rest), ..Borrowed::default() };
        if !self.partial_line.is_empty() {
            let Some(end) = self.next_line(&mut rest) else {
                return self.hold(rest);
            };
            self.hold(end)?;
            first_line = mem::take(&mut self.partial_line);
            if !self.read_field(&first_line, &mut open) {
                sink.stray_line(&first_line).map_err(FeedError::Sink)?;
            }
        }
        while let Some(line) = self.next_line(&mut rest) {
            if line.is_empty() {
                let mut block = self.block(&open);
                if block.data.or(block.id).is_some()
                    || !block.name.is_empty()
                    || block.retry.is_some()
                {
                    block.raw = open.start.map(|start| &start[..start.len() - rest.len()]);
                    sink.block(block).map_err(FeedError::Sink)?;
                }
                self.clear_block();
                rest = self.offer(rest, sink).map_err(FeedError::Sink)?;
                open = Borrowed { start: Some(rest), ..Borrowed::default() };
            } else {
                self.check_size(line.len())?;
                if !self.read_field(line, &mut open) {
                    open.start = None;
                    sink.stray_line(line).map_err(FeedError::Sink)?;
                }
            }
        }
        self.keep(open);
        if first_line.capacity() > 0 {
            first_line.clear();
            if rest.len() < LARGE_LINE {
                recycle(&mut first_line);
            }
            self.partial_line = first_line;
        }
        if rest.is_empty() { Ok(()) } else { self.hold(rest) }
    }

    /// Lets the sink take blocks while it can, and returns what is left.
    #[inline(always)]
    fn offer<'a, S: Sink>(&self, mut rest: &'a [u8], sink: &mut S) -> Result<&'a [u8], S::Error> {
        while !rest.is_empty() {
            match sink.take_block(&rest[..rest.len().min(self.max_event_size)])? {
                0 => break,
                taken => rest = &rest[taken..],
            }
        }
        Ok(rest)
    }

    #[inline]
    fn holds_nothing(&self) -> bool {
        !(self.data.copied || self.name.copied || self.id.copied) && self.block_retry.is_none()
    }

    #[cold]
    fn skip_bom<'a>(&mut self, chunk: &'a [u8]) -> &'a [u8] {
        let missing = &BOM[self.partial_line.len()..];
        if let Some(rest) = chunk.strip_prefix(missing) {
            self.partial_line.clear();
            self.past_bom = true;
            rest
        } else if missing.starts_with(chunk) {
            self.partial_line.extend_from_slice(chunk);
            &[]
        } else {
            self.past_bom = true;
            chunk
        }
    }

    /// Takes one whole line, without its line end, off the front of `rest`.
    #[inline(always)]
    fn next_line<'a>(&mut self, rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        // Every other line is blank, and not worth starting a vector scan for.
        let end = match rest.first()? {
            b'\n' | b'\r' => 0,
            _ => memchr::memchr2(b'\n', b'\r', rest)?,
        };
        let (line, ending) = rest.split_at(end);
        *rest = match ending {
            [b'\r', b'\n', after @ ..] => after,
            [b'\r'] => {
                self.after_cr = true;
                &[]
            }
            _ => &ending[1..],
        };
        Some(line)
    }

    /// Returns false for a stray line.
    #[inline(always)]
    fn read_field<'a>(&mut self, line: &'a [u8], open: &mut Borrowed<'a>) -> bool {
        if let Some(value) = field_value(line, b"data") {
            if self.data_size == 0 {
                open.data = Some(value);
            } else {
                self.data.keep(open.data.take());
                self.data.copy.push(b'\n');
                self.data.copy.extend_from_slice(value);
            }
            self.data_size += value.len() + 1;
        } else if let Some(value) = field_value(line, b"event") {
            open.name = Some(value);
        } else if let Some(value) = field_value(line, b"id") {
            if !value.contains(&0) {
                open.id = Some(value);
            }
        } else if let Some(value) = field_value(line, b"retry") {
            self.block_retry = milliseconds(value).or(self.block_retry);
            self.retry = self.block_retry.or(self.retry);
        } else {
            return line.starts_with(b":");
        }
        true
    }

    #[inline]
    fn check_size<E>(&self, line_size: usize) -> Result<(), FeedError<E>> {
        if self.data_size + line_size > self.max_event_size {
            return Err(FeedError::TooLarge);
        }
        Ok(())
    }

    fn hold<E>(&mut self, piece: &[u8]) -> Result<(), FeedError<E>> {
        let line_size = self.partial_line.len() + piece.len();
        self.check_size(line_size)?;
        self.partial_line.extend_from_slice(piece);
        Ok(())
    }

    #[inline]
    fn keep(&mut self, open: Borrowed<'_>) {
        self.name.keep(open.name);
        self.data.keep(open.data);
        self.id.keep(open.id);
    }

    #[inline]
    fn block<'a>(&'a self, open: &Borrowed<'a>) -> Block<'a> {
        Block {
            name: self.name.get(open.name).unwrap_or_default(),
            data: self.data.get(open.data),
            id: self.id.get(open.id),
            retry: self.block_retry,
            raw: None,
        }
    }

    #[inline]
    fn clear_block(&mut self) {
        self.name.clear();
        self.data.clear();
        self.id.clear();
        self.data_size = 0;
        self.block_retry = None;
    }
}

#[inline(always)]
fn field_value<'a, const N: usize>(line: &'a [u8], field: &[u8; N]) -> Option<&'a [u8]> {
    match line.strip_prefix(field)? {
        [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
        _ => None,
    }
}

fn milliseconds(value: &[u8]) -> Option<u64> {
    let digits = str::from_utf8(value).ok().filter(|text| !text.starts_with('+'))?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests;
