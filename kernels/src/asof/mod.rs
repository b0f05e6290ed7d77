//! The ASOF search: from a grid and a window to the first and last sample of every window.
//!
//! The *rank* of a time is the number of samples at or before it. The window `(T − w, T]` holds
//! the samples from the rank of `T − w` up to the rank of `T`.

mod edges;
mod predict;
mod progression;
mod scatter;
mod windows;

pub(crate) use edges::Edges;
pub(crate) use progression::progression;
pub(crate) use scatter::carry_forward;
pub(crate) use windows::{Window, Windows};

use crate::buffer::room;
use crate::rank::rank;
use crate::simd::{LANES, Lanes, vectorized};
use crate::upcoming::{Pending, Phase};

/// Up to this many samples, measuring the scrape interval costs more than it saves.
const SHORT_SERIES: usize = 64;

/// The ranks of all window starts and ends, kept for the next function with the same windows.
///
/// Start `i` is at `ranks[i]`, and end `i` at `ranks[shift + i]`. Where the step divides the
/// window, an end is a later window's start, so the two ranges overlap and are searched once.
#[derive(Debug, Default)]
pub(crate) struct Search {
    ranks: Vec<u32>,
    /// What `ranks` holds, if it may be used again.
    searched: Option<Searched>,
    last_ticket: u64,
}

/// Lets several functions of one series share a search. Without a ticket, each searches for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Searched {
    ticket: Ticket,
    edges: Edges,
    /// With `len`, the part of the ticket's series that was searched.
    first_timestamp: Option<i64>,
    len: usize,
}

impl Search {
    /// A ticket for one series. Equal times must mean equal samples in all searches that show it.
    #[inline]
    pub(crate) fn new_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        Ticket(self.last_ticket)
    }

    #[inline]
    pub(crate) fn run<V: Lanes>(
        &mut self,
        timestamps: &[i64],
        edges: Edges,
        ticket: Option<Ticket>,
        upcoming: &Pending,
    ) -> &[u32] {
        let first_timestamp = timestamps.first().copied();
        let wanted = ticket.map(|ticket| Searched { ticket, edges, first_timestamp, len: timestamps.len() });
        let is_known = wanted.is_some() && self.searched == wanted;
        self.searched = wanted;
        padded(&mut self.ranks, edges, |ranks| {
            if is_known {
                return;
            }
            if edges.shift() < edges.points {
                rank_all::<V>(timestamps, edges.start(0), edges.step, ranks, upcoming);
            } else {
                let (starts, ends) = ranks.split_at_mut(edges.points);
                rank_all::<V>(timestamps, edges.start(0), edges.step, starts, upcoming);
                rank_all::<V>(timestamps, edges.end(0), edges.step, ends, upcoming);
            }
        })
    }

    /// Takes the ranks of each window's start and end from `bounds` in place of searching.
    pub(crate) fn adopt(&mut self, edges: Edges, bounds: impl Fn(usize) -> (u32, u32)) -> &[u32] {
        self.searched = None;
        padded(&mut self.ranks, edges, |ranks| {
            for point in 0..edges.points {
                (ranks[point], ranks[edges.shift() + point]) = bounds(point);
            }
        })
    }
}

/// Lets `fill` write the ranks, then repeats the last so that four can be read from anywhere.
#[inline(always)]
fn padded(buffer: &mut Vec<u32>, edges: Edges, fill: impl FnOnce(&mut [u32])) -> &[u32] {
    let len = edges.shift() + edges.points;
    let ranks = room(buffer, len + LANES);
    fill(&mut ranks[..len]);
    let last = ranks[len - 1];
    ranks[len..].copy_from_slice(&[last; LANES]);
    ranks
}

/// Writes the rank of each time `first + i·step`.
#[inline]
fn rank_all<V: Lanes>(timestamps: &[i64], first: i64, step: i64, ranks: &mut [u32], upcoming: &Pending) {
    if let [only] = ranks {
        *only = rank(timestamps, first) as u32;
    } else if timestamps.len() <= SHORT_SERIES && scatter::fits(timestamps, first, step, ranks.len()) {
        vectorized!(V, scatter::rank_all::<V>(timestamps, 0, first, step, ranks));
    } else {
        let loader = upcoming.take(Phase::Search, ranks.len() / LANES);
        vectorized!(V, predict::rank_all::<V>(timestamps, first, step, ranks, loader));
    }
}
