//! Recognises plain deltas: frames that repeat an understood one with other text.
//!
//! The caller reads the first frame of a kind in full, and hands it over with an *action* that
//! says where its text went. A later frame with the same event name and signature comes back as
//! that action and the new text.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::outline::{Outline, Signature};
use crate::schema::Schema;
use crate::template::{Filling, MAX_TEXTS, Template, strip_prefix};
use crate::tokenizer::Block;
use crate::unicode::Text;

/// Enough for interleaved choices, tool calls or parallel nodes.
const MAX_PATTERNS: usize = 32;
const MAX_NAME_SIZE: usize = 64;

type TextNumbers = SmallVec<[u8; 8]>;

/// One kind of plain delta.
struct Pattern<Action> {
    name: Box<[u8]>,
    signature: Box<[u8]>,
    /// Which of the different texts each text of the frame is.
    texts: TextNumbers,
    frame_size: usize,
    template: Template,
    action: Action,
    /// The last frame that was taken, with only its running values left in it.
    last_frame: Vec<u8>,
    /// When it was taken, if the caller has yet to see it.
    last_frame_time: Option<u64>,
}

/// Pauses learning on a stream whose frames seldom repeat, where it costs more than it saves.
#[derive(Default)]
struct Backoff {
    /// Rises with each attempt to learn, and falls with each hit.
    debt: u32,
    frames_to_skip: u32,
}

impl Backoff {
    const MAX_DEBT: u32 = 2 * MAX_PATTERNS as u32;
    const PAUSE: u32 = 200;
    /// What a new try may spend before the next pause.
    const NEW_TRY: u32 = 8;

    #[inline(always)]
    fn note_hit(&mut self) {
        self.debt = self.debt.saturating_sub(1);
    }

    fn allows_learning(&mut self) -> bool {
        if self.frames_to_skip > 0 {
            self.frames_to_skip -= 1;
        } else if self.debt < Self::MAX_DEBT {
            self.debt += 1;
            return true;
        } else {
            *self = Self { debt: Self::MAX_DEBT - Self::NEW_TRY, frames_to_skip: Self::PAUSE };
        }
        false
    }
}

pub struct Classifier<Action> {
    schema: Arc<Schema>,
    patterns: Vec<Pattern<Action>>,
    /// The pattern that matched last, and so the first to try.
    latest: usize,
    /// The pattern whose fixed values the caller has, or will get from `last_frames`.
    in_effect: Option<usize>,
    clock: u64,
    filling: Filling,
    backoff: Backoff,
}

impl<Action> Classifier<Action> {
    pub fn new(schema: Arc<Schema>) -> Self {
        Self {
            schema,
            patterns: Vec::new(),
            latest: 0,
            in_effect: None,
            clock: 0,
            filling: Filling::default(),
            backoff: Backoff::default(),
        }
    }

    /// If `block` is a plain delta, offers its action and texts to `apply`, which may decline.
    /// It also gets the frame's size if that has running values for `last_frames`, or else 0.
    /// Returns false for any block that the caller must read itself.
    pub fn take<E>(
        &mut self,
        block: &Block<'_>,
        apply: impl FnOnce(&mut Action, &[Text<'_>], usize) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let Some(frame) = block.data else { return Ok(false) };
        if !(self.fit_any(block.name, frame) || self.recut(block.name, frame).is_some()) {
            return Ok(false);
        }
        self.patterns[self.latest].template.wrap(block);
        self.apply(frame, apply)
    }

    /// [`Self::take`] for the block at the start of `input`, untokenized, if it is like the last.
    /// Returns the block's length, or 0.
    #[inline(always)]
    pub fn take_raw<E>(
        &mut self,
        input: &[u8],
        apply: impl FnOnce(&mut Action, &[Text<'_>], usize) -> Result<bool, E>,
    ) -> Result<usize, E> {
        let has_switched = self.has_switched();
        let Some(Pattern { template, action, .. }) = self.patterns.get_mut(self.latest) else {
            return Ok(0);
        };
        let Some((head, tail)) = template.around_only_text() else {
            return self.take_wrapped(input, apply);
        };
        if !has_switched
            && let Some(start) = strip_prefix(input, head)
            && let Some((text, rest)) = self.filling.only_text(start)
            && let Some(rest) = strip_prefix(rest, tail)
            && apply(action, &[text], 0)?
        {
            self.backoff.note_hit();
            return Ok(input.len() - rest.len());
        }
        Ok(0)
    }

    /// Call this once for each frame that could be learnt, to ask if that is worth trying.
    pub fn wants_to_learn(&mut self) -> bool {
        self.backoff.allows_learning()
    }

    /// Remembers a plain delta that the caller has just read, and returns whether it could.
    ///
    /// `action_for` gets the frame's different texts, in the order that `apply` will get them.
    pub fn learn<E>(
        &mut self,
        block: &Block<'_>,
        action_for: impl FnOnce(&[Text<'_>]) -> Result<Option<Action>, E>,
    ) -> Result<bool, E> {
        let (name, frame) = (block.name, block.data.unwrap_or_default());
        let Some((signature, texts, mut template)) = self.analyse(name, frame) else {
            return Ok(false);
        };
        let mut slots = [Text::EMPTY; MAX_TEXTS];
        let different = self.filling.texts(frame, &mut slots);
        let Some(action) = different.map(action_for).transpose()?.flatten() else {
            return Ok(false);
        };
        template.wrap(block);
        let is_full = self.patterns.len() == MAX_PATTERNS;
        let replaced = self.find(name, &signature);
        let replaced = replaced.or(is_full.then_some((self.latest + 1) % MAX_PATTERNS));
        let pattern = Pattern {
            name: name.into(),
            signature: signature[..].into(),
            texts,
            frame_size: frame.len(),
            template,
            action,
            last_frame: Vec::new(),
            last_frame_time: None,
        };
        self.latest = replaced.unwrap_or(self.patterns.len());
        self.in_effect = Some(self.latest);
        match replaced {
            Some(position) => self.patterns[position] = pattern,
            None => {
                self.patterns.reserve_exact(1);
                self.patterns.push(pattern);
            }
        }
        Ok(true)
    }

    /// Frames with no text that bring the running values up to date, if they are read in order.
    /// The caller must read them before it reads any other frame.
    pub fn last_frames(&mut self) -> impl Iterator<Item = &[u8]> {
        let timed = self.patterns.iter_mut().filter_map(|pattern| {
            pattern.last_frame_time.take().map(|time| (time, &pattern.last_frame[..]))
        });
        let mut frames: Vec<_> = timed.collect();
        frames.sort_unstable();
        frames.into_iter().map(|(_, frame)| frame)
    }

    /// Drops every pattern, for when something changed what a frame would mean.
    pub fn forget(&mut self) {
        self.patterns.clear();
        (self.latest, self.in_effect) = (0, None);
    }

    /// Gives back the memory that a long text took.
    #[inline]
    pub fn release(&mut self) {
        self.filling.release();
    }

    #[inline(always)]
    fn apply<E>(
        &mut self,
        frame: &[u8],
        apply: impl FnOnce(&mut Action, &[Text<'_>], usize) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let has_news = self.has_news(&self.patterns[self.latest]);
        let pattern = &mut self.patterns[self.latest];
        let mut slots = [Text::EMPTY; MAX_TEXTS];
        let Some(texts) = self.filling.texts(frame, &mut slots) else { return Ok(false) };
        let unseen_size = if has_news { frame.len() } else { 0 };
        if !apply(&mut pattern.action, texts, unseen_size)? {
            return Ok(false);
        }
        self.backoff.note_hit();
        if has_news {
            self.filling.copy_running_values(frame, &mut pattern.last_frame);
            self.clock += 1;
            pattern.last_frame_time = Some(self.clock);
            self.in_effect = Some(self.latest);
        }
        Ok(true)
    }

    /// Whether a frame of the latest pattern may hold values that the caller does not have.
    #[inline(always)]
    fn has_news(&self, latest: &Pattern<Action>) -> bool {
        latest.template.has_running_hole || self.has_switched()
    }

    /// Whether the caller has another pattern's running values than the latest one's.
    #[inline(always)]
    fn has_switched(&self) -> bool {
        self.in_effect != Some(self.latest) && self.schema.has_running_values
    }

    /// A frame's signature, text numbers and template. The frame is left fitted to the template.
    fn analyse(&mut self, name: &[u8], frame: &[u8]) -> Option<(Signature, TextNumbers, Template)> {
        if name.len() > MAX_NAME_SIZE {
            return None;
        }
        let outline = Outline::of(frame, &self.schema)?;
        let (mut different, mut texts) = (SmallVec::<[_; MAX_TEXTS]>::new(), SmallVec::new());
        for text in outline.texts(frame) {
            let number = different.iter().position(|seen| *seen == text).unwrap_or_else(|| {
                different.push(text);
                different.len() - 1
            });
            texts.push(number as u8);
        }
        let template = Template::cut(frame, &outline, &texts, None)?;
        template.fit::<false>(frame, &mut self.filling, true)?;
        Some((outline.signature, texts, template))
    }

    fn find(&self, name: &[u8], signature: &[u8]) -> Option<usize> {
        self.patterns
            .iter()
            .position(|known| *known.name == *name && *known.signature == *signature)
    }

    /// [`Self::take_raw`] for a template that has other holes than one text.
    #[inline(never)]
    fn take_wrapped<E>(
        &mut self,
        input: &[u8],
        apply: impl FnOnce(&mut Action, &[Text<'_>], usize) -> Result<bool, E>,
    ) -> Result<usize, E> {
        let pattern = &self.patterns[self.latest];
        let has_news = self.has_news(pattern);
        if let Some((head, tail)) = pattern.template.wrapper()
            && let Some(start) = strip_prefix(input, head)
            && let Some(length) = pattern.template.fit::<true>(start, &mut self.filling, has_news)
            && let Some(rest) = strip_prefix(&start[length..], tail)
            && self.apply(&start[..length], apply)?
        {
            return Ok(input.len() - rest.len());
        }
        Ok(0)
    }

    fn fit_any(&mut self, name: &[u8], frame: &[u8]) -> bool {
        for position in (self.latest..self.patterns.len()).chain(0..self.latest) {
            let pattern = &self.patterns[position];
            if strip_prefix(name, &pattern.name).is_some_and(<[u8]>::is_empty)
                && pattern.template.fit::<false>(frame, &mut self.filling, true)
                    == Some(frame.len())
            {
                self.latest = position;
                return true;
            }
        }
        false
    }

    /// Handles a known signature that no template fits, as when a timestamp has moved on.
    #[cold]
    fn recut(&mut self, name: &[u8], frame: &[u8]) -> Option<()> {
        // An outline is wasted on a frame that dwarfs its peers, such as a flow's final one.
        let is_peer = |known: &Pattern<Action>| frame.len() < 4096 + 8 * known.frame_size;
        self.patterns.iter().find(|known| *known.name == *name && is_peer(known))?;
        let outline = Outline::of(frame, &self.schema)?;
        self.latest = self.find(name, &outline.signature)?;
        let pattern = &mut self.patterns[self.latest];
        pattern.template = Template::cut(frame, &outline, &pattern.texts, Some(&pattern.template))?;
        pattern.template.fit::<false>(frame, &mut self.filling, true).map(drop)
    }
}

#[cfg(test)]
mod tests;
