//! The distinct values of one label.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

/// Numbers strings in order of arrival. Code 0 is the empty string, which means no label.
#[derive(Clone, Debug)]
pub(crate) struct Dictionary {
    text: String,
    /// String `i` is `text[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    codes: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self {
            text: String::new(),
            bounds: vec![0, 0],
            codes: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        }
    }
}

impl Dictionary {
    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub(crate) fn value(&self, code: u32) -> &str {
        &self.text[self.bounds[code as usize]..self.bounds[code as usize + 1]]
    }

    #[inline]
    pub(crate) fn code(&self, value: &str) -> Option<u32> {
        if value.is_empty() {
            return Some(0);
        }
        let bytes =
            |code: u32| &self.text.as_bytes()[self.bounds[code as usize]..self.bounds[code as usize + 1]];
        self.codes.find(self.hasher.hash_one(value), |&code| bytes(code) == value.as_bytes()).copied()
    }

    #[inline]
    pub(crate) fn intern(&mut self, value: &str) -> u32 {
        self.code(value).unwrap_or_else(|| self.insert(value))
    }

    fn insert(&mut self, value: &str) -> u32 {
        let code = self.len() as u32;
        self.text.push_str(value);
        self.bounds.push(self.text.len());
        let hash = |&code: &u32| {
            self.hasher.hash_one(&self.text[self.bounds[code as usize]..self.bounds[code as usize + 1]])
        };
        self.codes.insert_unique(hash(&code), code, hash);
        code
    }
}
