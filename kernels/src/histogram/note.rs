//! What Prometheus remarks on histograms and start times, though the query succeeds.

crate::named_enum! {
    /// Why a point is missing, or may not be what was meant.
    pub enum Note {
        FloatsAndHistograms = "floats_and_histograms",
        ExponentialAndCustom = "exponential_and_custom",
        BoundsDiffer = "bounds_differ",
        HintCollision = "hint_collision",
        NotACounter = "not_a_counter",
        NotAGauge = "not_a_gauge",
        HistogramsIgnored = "histograms_ignored",
        InvalidOperands = "invalid_operands",
        NanObservations = "nan_observations",
        OverlappingStart = "overlapping_start",
    }
}

/// A set of [`Note`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes(pub(crate) u16);

impl Notes {
    /// Adds `note` to the set.
    #[inline]
    pub fn add(&mut self, note: Note) {
        self.0 |= 1 << note as u16;
    }

    /// Adds all of `other`.
    #[inline]
    pub fn extend(&mut self, other: Self) {
        self.0 |= other.0;
    }

    /// Whether the set has no note.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The notes in the set.
    pub fn iter(self) -> impl Iterator<Item = Note> {
        Note::ALL.iter().copied().filter(move |&note| self.contains(note))
    }

    pub(crate) const fn contains(self, note: Note) -> bool {
        self.0 >> note as u16 & 1 == 1
    }

    /// Adds `note` if it `applies`.
    #[inline]
    pub(crate) fn add_if(&mut self, applies: bool, note: Note) {
        if applies {
            self.add(note);
        }
    }

    /// Adds `note`, and returns `None`: the note says why there is no result.
    pub(crate) fn refuse<T>(&mut self, note: Note) -> Option<T> {
        self.add(note);
        None
    }
}

impl From<Note> for Notes {
    fn from(note: Note) -> Self {
        Self(1 << note as u16)
    }
}
