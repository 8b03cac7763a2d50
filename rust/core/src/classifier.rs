//! Recognises plain deltas: frames that repeat an understood one with other text.
//!
//! The caller reads the first frame of a kind in full, and teaches it with the *lane* where its
//! text went. Later frames with the same event name and route come back as that lane and a text.

use std::sync::Arc;

use crate::json::TextReader;
use crate::outline::Outline;
use crate::schema::{Counts, Schema};
use crate::shape::Shape;

/// Enough for interleaved choices, tool calls or parallel nodes.
const MAX_LANES: usize = 32;
const MAX_NAME_SIZE: usize = 64;

pub struct Delta<'a, Lane> {
    pub lane: &'a mut Lane,
    /// Never empty.
    pub text: &'a str,
    pub counts: Counts,
}

struct Lesson<Lane> {
    name: Box<[u8]>,
    route: Vec<u8>,
    shape: Shape,
    lane: Lane,
}

pub struct Classifier<Lane> {
    schema: Arc<Schema>,
    lessons: Vec<Lesson<Lane>>,
    /// The lesson that matched last, and so the first to try.
    latest: usize,
    reader: TextReader,
}

impl<Lane> Classifier<Lane> {
    pub fn new(schema: Arc<Schema>) -> Self {
        Self { schema, lessons: Vec::new(), latest: 0, reader: TextReader::default() }
    }

    /// Returns `None` for anything that the caller must read itself.
    #[inline]
    pub fn classify(&mut self, name: &[u8], frame: &[u8]) -> Option<Delta<'_, Lane>> {
        let lesson = self.lessons.get(self.latest)?;
        let counts = match lesson.fit(name, frame, &mut self.reader) {
            Some(counts) => counts,
            None => self.fit_other(name, frame).or_else(|| self.reshape(name, frame))?,
        };
        Some(Delta { lane: &mut self.lessons[self.latest].lane, text: &self.reader.text, counts })
    }

    /// Records that frames like this one only add their text to `lane`.
    pub fn learn(&mut self, name: &[u8], frame: &[u8], lane: Lane) {
        if name.len() > MAX_NAME_SIZE {
            return;
        }
        let Some(outline) = Outline::of(frame, &self.schema) else { return };
        let Some(shape) = Shape::cut(frame, &outline, None) else { return };
        let lesson = Lesson { name: name.into(), route: outline.route, shape, lane };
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
        self.reader.release();
    }

    fn find(&self, name: &[u8], route: &[u8]) -> Option<usize> {
        self.lessons.iter().position(|lesson| *lesson.name == *name && lesson.route == route)
    }

    #[inline(never)]
    fn fit_other(&mut self, name: &[u8], frame: &[u8]) -> Option<Counts> {
        // Interleaved lanes tend to take turns, so start with the next one.
        for position in (self.latest + 1..self.lessons.len()).chain(0..self.latest) {
            if let Some(counts) = self.lessons[position].fit(name, frame, &mut self.reader) {
                self.latest = position;
                return Some(counts);
            }
        }
        None
    }

    /// Handles a known route in a new shape, such as a timestamp that has moved on.
    #[cold]
    fn reshape(&mut self, name: &[u8], frame: &[u8]) -> Option<Counts> {
        let outline = Outline::of(frame, &self.schema)?;
        self.latest = self.find(name, &outline.route)?;
        let lesson = &mut self.lessons[self.latest];
        lesson.shape = Shape::cut(frame, &outline, Some(&lesson.shape))?;
        lesson.shape.fit(frame, &mut self.reader)
    }
}

impl<Lane> Lesson<Lane> {
    #[inline]
    fn fit(&self, name: &[u8], frame: &[u8], reader: &mut TextReader) -> Option<Counts> {
        // Comparing empty slices still calls memcmp, which is slow on their dangling pointers.
        let same_name = self.name.len() == name.len() && (name.is_empty() || *self.name == *name);
        if same_name { self.shape.fit(frame, reader) } else { None }
    }
}
