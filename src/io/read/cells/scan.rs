//! Searching a column for a cell that proves how its cells are spelled.

/// Shows a visitor the cells of the columns that share a spelling, in order, until it returns true.
pub(in crate::io) type CellScan<'a> = &'a (dyn Fn(&mut dyn FnMut(&str) -> bool) + Sync);

/// The first `Some` that `proves` returns for a cell.
pub(super) fn first_proof<T>(scan: CellScan<'_>, proves: impl Fn(&str) -> Option<T>) -> Option<T> {
    let mut proof = None;
    scan(&mut |cell| {
        proof = proves(cell.trim());
        proof.is_some()
    });
    proof
}
