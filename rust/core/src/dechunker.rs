//! Takes HTTP/1.1's chunked coding off a body, one read at a time.
//!
//! It accepts what h11 accepts, since h11 does this job where there is no Rust.

use std::fmt;

/// The longest line that gives a chunk's size, extensions included.
pub const MAX_CHUNK_HEADER_SIZE: usize = 16 << 10;
/// The most that all the trailers of a body may come to.
pub const MAX_TRAILERS_SIZE: usize = 64 << 10;
const MAX_SIZE_DIGITS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkError {
    BadHeader,
    HeaderTooLong,
    NoLineEnd,
    BadTrailer,
    TrailersTooLong,
}

impl fmt::Display for ChunkError {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadHeader => write!(to, "an HTTP chunk does not start with its size"),
            Self::HeaderTooLong => {
                write!(to, "an HTTP chunk's header is longer than {MAX_CHUNK_HEADER_SIZE} bytes")
            }
            Self::NoLineEnd => write!(to, "an HTTP chunk is longer than its header says"),
            Self::BadTrailer => write!(to, "an HTTP trailer is malformed"),
            Self::TrailersTooLong => {
                write!(to, "the HTTP trailers are longer than {MAX_TRAILERS_SIZE} bytes")
            }
        }
    }
}

/// How a body ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyEnd {
    Clean,
    /// Bytes came after the last chunk, so the connection must not carry another request.
    WithExcess,
    Broken(ChunkError),
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Header,
    /// This many bytes of the chunk are yet to come.
    Data(u128),
    /// This much of the CRLF after the chunk is yet to come.
    LineEnd(&'static [u8]),
    /// The trailers so far come to this many bytes.
    Trailers(usize),
    Ended(BodyEnd),
}

#[derive(Default)]
pub struct Dechunker {
    state: State,
    /// The start of a header or a trailer that a read ended in.
    partial_line: Vec<u8>,
}

impl Dechunker {
    /// `None` while more of the body is due.
    #[inline]
    pub fn end(&self) -> Option<BodyEnd> {
        if let State::Ended(end) = self.state { Some(end) } else { None }
    }

    /// Gives `emit` each piece of the body in `input`, up to any fault.
    #[inline]
    pub fn feed<'a>(&mut self, mut input: &'a [u8], mut emit: impl FnMut(&'a [u8])) {
        while !input.is_empty() {
            let next = match self.state {
                State::Header => self.read_header(&mut input),
                State::Data(due) => {
                    let (piece, rest) = input.split_at(due.min(input.len() as u128) as usize);
                    emit(piece);
                    input = rest;
                    Ok(match due - piece.len() as u128 {
                        0 => State::LineEnd(b"\r\n"),
                        due => State::Data(due),
                    })
                }
                State::LineEnd(due) => read_line_end(due, &mut input),
                State::Trailers(size) => self.read_trailer(size, &mut input),
                State::Ended(BodyEnd::Clean) => Ok(State::Ended(BodyEnd::WithExcess)),
                State::Ended(_) => return,
            };
            self.state = next.unwrap_or_else(|error| State::Ended(BodyEnd::Broken(error)));
        }
    }

    #[inline]
    fn read_header(&mut self, input: &mut &[u8]) -> Result<State, ChunkError> {
        let parse = |line: &[u8]| match chunk_size(line).ok_or(ChunkError::BadHeader)? {
            0 => Ok(State::Trailers(0)),
            size => Ok(State::Data(size)),
        };
        self.read_line(input, MAX_CHUNK_HEADER_SIZE, ChunkError::HeaderTooLong, parse)
    }

    fn read_trailer(&mut self, size: usize, input: &mut &[u8]) -> Result<State, ChunkError> {
        let parse = |line: &[u8]| match line.strip_suffix(b"\r").unwrap_or(line) {
            [] => Ok(State::Ended(BodyEnd::Clean)),
            field if is_trailer(field, size > 0) => Ok(State::Trailers(size + line.len() + 1)),
            _ => Err(ChunkError::BadTrailer),
        };
        self.read_line(input, MAX_TRAILERS_SIZE - size, ChunkError::TrailersTooLong, parse)
    }

    /// Takes input up to an LF, and parses the line if it is whole. `limit` counts the LF.
    #[inline]
    fn read_line(
        &mut self,
        input: &mut &[u8],
        limit: usize,
        too_long: ChunkError,
        parse: impl FnOnce(&[u8]) -> Result<State, ChunkError>,
    ) -> Result<State, ChunkError> {
        let end = input.iter().take(limit).position(|&byte| byte == b'\n');
        let piece = &input[..end.unwrap_or(input.len())];
        if self.partial_line.len() + piece.len() >= limit {
            return Err(too_long);
        }
        *input = &input[end.map_or(input.len(), |end| end + 1)..];
        if end.is_some() && self.partial_line.is_empty() {
            return parse(piece);
        }
        self.partial_line.extend_from_slice(piece);
        if end.is_some() { parse(&std::mem::take(&mut self.partial_line)) } else { Ok(self.state) }
    }
}

#[inline]
fn read_line_end(due: &'static [u8], input: &mut &[u8]) -> Result<State, ChunkError> {
    *input = input.strip_prefix(&due[..1]).ok_or(ChunkError::NoLineEnd)?;
    Ok(if due.len() == 1 { State::Header } else { State::LineEnd(&due[1..]) })
}

#[inline]
fn chunk_size(line: &[u8]) -> Option<u128> {
    let line = line.strip_suffix(b"\r")?;
    let (digits, rest) = line.split_at(line.iter().take_while(|b| b.is_ascii_hexdigit()).count());
    let ends_well = rest.starts_with(b";") || rest.iter().all(|byte| b" \t".contains(byte));
    if !(ends_well && (1..=MAX_SIZE_DIGITS).contains(&digits.len())) {
        return None;
    }
    let add = |size: u128, &digit| Some(size * 16 + u128::from(char::from(digit).to_digit(16)?));
    digits.iter().try_fold(0, add)
}

/// Whether `line` is `name: value`, or continues the trailer before it.
fn is_trailer(line: &[u8], may_continue: bool) -> bool {
    let is_token = |byte: &&u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte);
    let starts_well = match line.iter().take_while(is_token).count() {
        0 => may_continue && matches!(line, [b' ' | b'\t', ..]),
        name => line.get(name) == Some(&b':'),
    };
    starts_well && !line.iter().any(|byte| b"\0\r\x0b\x0c".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(input: &[u8]) -> (Vec<u8>, Option<BodyEnd>) {
        let in_reads_of = |size| {
            let (mut dechunker, mut body) = (Dechunker::default(), Vec::new());
            for read in input.chunks(size) {
                dechunker.feed(read, |piece| body.extend_from_slice(piece));
            }
            (body, dechunker.end())
        };
        assert_eq!(in_reads_of(1), in_reads_of(usize::MAX));
        in_reads_of(7)
    }

    fn broken(body: &[u8], error: ChunkError) -> (Vec<u8>, Option<BodyEnd>) {
        (body.into(), Some(BodyEnd::Broken(error)))
    }

    #[test]
    fn reads_chunks_extensions_and_trailers() {
        let input = b"2;a=b\r\nab\r\nA \r\n0123456789\r\n0\r\nCost: 1\r\n  2\r\n\r\n";
        assert_eq!(read(input), (b"ab0123456789".into(), Some(BodyEnd::Clean)));
    }

    #[test]
    fn a_cut_body_has_not_ended() {
        assert_eq!(read(b"5\r\nab"), (b"ab".into(), None));
        assert_eq!(read(b"0\r\n"), (vec![], None));
    }

    #[test]
    fn bytes_after_the_end_are_not_body() {
        assert_eq!(read(b"0\r\n\r\n1\r\na\r\n"), (vec![], Some(BodyEnd::WithExcess)));
    }

    #[test]
    fn what_came_before_a_fault_is_kept() {
        assert_eq!(read(b"1\r\na\r\n\r\n\r\n"), broken(b"a", ChunkError::BadHeader));
        assert_eq!(read(b"1\r\nab\r\n"), broken(b"a", ChunkError::NoLineEnd));
        assert_eq!(read(b"1\r\na\r\n0\r\njunk\r\n"), broken(b"a", ChunkError::BadTrailer));
    }

    #[test]
    fn endless_headers_and_trailers_are_refused() {
        let header = [b"1;", &[b'x'; MAX_CHUNK_HEADER_SIZE][..]].concat();
        assert_eq!(read(&header), broken(b"", ChunkError::HeaderTooLong));
        let trailers = [b"0\r\n", &b"a: b\r\n".repeat(MAX_TRAILERS_SIZE)[..]].concat();
        assert_eq!(read(&trailers), broken(b"", ChunkError::TrailersTooLong));
    }
}
