//! Searching a column for a cell that proves how its cells are spelled.

/// Shows a visitor the cells that are spelled alike, in order, until it returns true.
pub(in crate::io) type Survey<'a> = &'a (dyn Fn(&mut dyn FnMut(&str) -> bool) + Sync);

/// What the first cell that proves anything proves.
pub(super) fn first_proof<T>(survey: Survey<'_>, proves: impl Fn(&str) -> Option<T>) -> Option<T> {
    let mut proof = None;
    survey(&mut |cell| {
        proof = proves(cell.trim());
        proof.is_some()
    });
    proof
}
