//! Recognises plain deltas: frames that repeat an understood one with other text.
//!
//! The caller reads the first frame of a kind in full, and teaches it with the *lane* where its
//! text went. Later frames with the same event name and route come back as that lane and a text.

use std::sync::Arc;

use crate::json::Text;
use crate::outline::Outline;
use crate::schema::{Counts, Schema};
use crate::shape::{Reading, Shape, strip_prefix};
use crate::tokenizer::Block;

/// Enough for interleaved choices, tool calls or parallel nodes.
const MAX_LANES: usize = 32;
const MAX_NAME_SIZE: usize = 64;

pub struct Delta<'a, Lane> {
    pub lane: &'a mut Lane,
    /// Never empty.
    pub text: &'a str,
    pub counts: Option<&'a Counts>,
}

struct Lesson<Lane> {
    name: Box<[u8]>,
    route: Vec<u8>,
    frame_size: usize,
    shape: Shape,
    /// What was sent around a one-line frame of this shape, such as `data: ` and a blank line.
    wrapper: Option<Wrapper>,
    lane: Lane,
}

struct Wrapper {
    head: Box<[u8]>,
    tail: Box<[u8]>,
}

impl Wrapper {
    const MAX_SIZE: usize = 128;

    fn of(block: &Block<'_>) -> Option<Self> {
        let (raw, data) = (block.raw?, block.data?);
        // Data that was joined from several lines is a copy, and so lies outside the raw block.
        let start = data.as_ptr().addr().checked_sub(raw.as_ptr().addr())?;
        let (head, tail) = (raw.get(..start)?, raw.get(start + data.len()..)?);
        // A last CR may be half of a CRLF, which only the tokenizer keeps track of.
        let is_usable = tail.ends_with(b"\n") && head.len() + tail.len() <= Self::MAX_SIZE;
        is_usable.then(|| Self { head: head.into(), tail: tail.into() })
    }
}

pub struct Classifier<Lane> {
    schema: Arc<Schema>,
    lessons: Vec<Lesson<Lane>>,
    /// The lesson that matched last, and so the first to try.
    latest: usize,
    reading: Reading,
}

impl<Lane> Classifier<Lane> {
    pub fn new(schema: Arc<Schema>) -> Self {
        Self { schema, lessons: Vec::new(), latest: 0, reading: Reading::default() }
    }

    /// Returns `None` for anything that the caller must read itself.
    pub fn classify<'a>(&'a mut self, block: &Block<'a>) -> Option<Delta<'a, Lane>> {
        let (name, frame) = (block.name, block.data?);
        let text = self.fit_any(name, frame).or_else(|| self.reshape(name, frame))?;
        let lesson = &mut self.lessons[self.latest];
        if lesson.wrapper.is_none() {
            lesson.wrapper = Wrapper::of(block);
        }
        self.delta(text)
    }

    /// Classifies the block at the start of `input`, untokenized, if it repeats the last one's
    /// shape and wrapper. Also returns the block's length.
    #[inline(always)]
    pub fn classify_raw<'a>(&'a mut self, input: &'a [u8]) -> Option<(Delta<'a, Lane>, usize)> {
        let lesson = self.lessons.get(self.latest)?;
        let wrapper = lesson.wrapper.as_ref()?;
        let frame = strip_prefix(input, &wrapper.head)?;
        let (text, rest) = lesson.shape.fit_start::<true>(frame, &mut self.reading)?;
        let length = input.len() - strip_prefix(rest, &wrapper.tail)?.len();
        Some((self.delta(text)?, length))
    }

    #[inline(always)]
    fn delta<'a>(&'a mut self, text: Text<'a>) -> Option<Delta<'a, Lane>> {
        let (text, counts) = (self.reading.reader.content(text)?, self.reading.counts.as_ref());
        Some(Delta { lane: &mut self.lessons[self.latest].lane, text, counts })
    }

    /// Records that frames like this one only add their text to `lane`.
    pub fn learn(&mut self, name: &[u8], frame: &[u8], lane: Lane) {
        if name.len() > MAX_NAME_SIZE {
            return;
        }
        let Some(outline) = Outline::of(frame, &self.schema) else { return };
        let Some(shape) = Shape::cut(frame, &outline, None) else { return };
        let (route, frame_size) = (outline.route, frame.len());
        let lesson = Lesson { name: name.into(), route, frame_size, shape, wrapper: None, lane };
        let is_full = self.lessons.len() == MAX_LANES;
        let replaced =
            (self.find(name, &lesson.route)).or(is_full.then_some((self.latest + 1) % MAX_LANES));
        self.latest = replaced.unwrap_or(self.lessons.len());
        match replaced {
            Some(position) => self.lessons[position] = lesson,
            None => {
                self.lessons.reserve_exact(1);
                self.lessons.push(lesson);
            }
        }
    }

    /// Drops every lesson, for when something changed what a frame would mean.
    pub fn forget(&mut self) {
        self.lessons.clear();
        self.latest = 0;
    }

    /// Gives back the memory that a long text took.
    #[inline]
    pub fn release(&mut self) {
        self.reading.reader.release();
    }

    fn find(&self, name: &[u8], route: &[u8]) -> Option<usize> {
        self.lessons.iter().position(|lesson| *lesson.name == *name && lesson.route == route)
    }

    fn fit_any<'a>(&mut self, name: &[u8], frame: &'a [u8]) -> Option<Text<'a>> {
        for position in (self.latest..self.lessons.len()).chain(0..self.latest) {
            let lesson = &self.lessons[position];
            if strip_prefix(name, &lesson.name).is_some_and(<[u8]>::is_empty)
                && let Some(text) = lesson.shape.fit(frame, &mut self.reading)
            {
                self.latest = position;
                return Some(text);
            }
        }
        None
    }

    /// Handles a known route in a new shape, such as a timestamp that has moved on.
    #[cold]
    fn reshape<'a>(&mut self, name: &[u8], frame: &'a [u8]) -> Option<Text<'a>> {
        // An outline is wasted on a frame that dwarfs its peers, such as a flow's final one.
        let is_peer = |l: &Lesson<Lane>| *l.name == *name && frame.len() < 4096 + 8 * l.frame_size;
        if !self.lessons.iter().any(is_peer) {
            return None;
        }
        let outline = Outline::of(frame, &self.schema)?;
        self.latest = self.find(name, &outline.route)?;
        let lesson = &mut self.lessons[self.latest];
        lesson.shape = Shape::cut(frame, &outline, Some(&lesson.shape))?;
        lesson.wrapper = None;
        lesson.shape.fit(frame, &mut self.reading)
    }
}
