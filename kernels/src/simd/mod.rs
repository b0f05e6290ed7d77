//! The vector operations that the kernels are written in, and the choice of a back end.
//!
//! Every operation is exactly rounded. Algorithms whose lanes share a sum are written over [`Lanes`],
//! which has four on every back end. Loops in which each lane stands alone are written over
//! [`Vector`], and get eight with AVX-512. So all back ends give the same bits.
//!
//! | Trait | Adds | Implemented by |
//! |---|---|---|
//! | [`Numbers`] | Lane-wise arithmetic and comparisons | [`Scalar`] and all vectors |
//! | [`Floats`] | Masks that have the type of the numbers | [`Scalar`] and the vectors of four lanes |
//! | [`Vector`] | Loads, stores and integer arithmetic | All vectors |
//! | [`Lanes`] | Moving data between exactly four lanes | The portable and the AVX2 vector |
//!
//! | Width | Lanes |
//! |---|---|
//! | [`LANES`] | 4, in every [`Lanes`] vector |
//! | `V::WIDTH` | Those of the [`Vector`] `V`: 4, or 8 with AVX-512 |
//! | [`WIDEST`] | 8, the most of any vector. Buffers are padded by it, so that all back ends can share them |
//!
//! `dispatch!` runs a block with `V` as the back end's vector of four lanes, and `dispatch_widest!` with its
//! widest vector. `vectorized!` compiles an expression as a function of its own, with the instructions of
//! `V`. `inlined!` makes a closure that is always inlined, so that it gets those instructions too.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod lanes;
mod numbers;
pub(crate) mod portable;
mod scalar;
mod ticks;
mod vector;

pub(crate) use lanes::{LANES, Lanes, per_lane};
pub(crate) use numbers::{Floats, Mask, Numbers};
pub(crate) use scalar::Scalar;
pub(crate) use ticks::Ticks;
pub(crate) use vector::{Vector, WIDEST};

/// The instruction set that the kernels run on. It changes their speed, never their answers.
///
/// ```
/// use windrow_kernels::Backend;
///
/// assert_eq!(Backend::portable().name(), "portable");
/// assert_eq!(Backend::supported().last(), Some(Backend::detect()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    /// Never above what `detect` found: the soundness of the x86 back ends rests on that.
    level: Level,
}

/// A processor that supports a level also supports the levels before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Portable,
    Avx2,
    Avx512,
}

impl Backend {
    /// The fastest back end that this processor supports.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            static LEVEL: std::sync::LazyLock<Level> = std::sync::LazyLock::new(|| {
                if avx512::is_supported() {
                    Level::Avx512
                } else if avx2::is_supported() {
                    Level::Avx2
                } else {
                    Level::Portable
                }
            });
            Self { level: *LEVEL }
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::portable()
    }

    /// The back end that runs everywhere.
    pub const fn portable() -> Self {
        Self { level: Level::Portable }
    }

    /// Every back end that this processor supports, from the portable one to the fastest.
    pub fn supported() -> impl Iterator<Item = Self> {
        let highest = Self::detect().level;
        let levels = [Level::Portable, Level::Avx2, Level::Avx512].into_iter();
        levels.filter(move |&level| level <= highest).map(|level| Self { level })
    }

    /// `"avx512"`, `"avx2"` or `"portable"`.
    pub const fn name(self) -> &'static str {
        match self.level {
            Level::Portable => "portable",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) const fn has_avx2(self) -> bool {
        !matches!(self.level, Level::Portable)
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) const fn has_avx512(self) -> bool {
        matches!(self.level, Level::Avx512)
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self::detect()
    }
}

/// Asks for the cache line at an address, where stable Rust can.
#[inline(always)]
pub(crate) fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    avx2::prefetch(_address);
}

/// Evaluates `$body` with `$lanes` naming the [`Lanes`] type of `$backend`.
///
/// This is the only place that names the AVX2 type.
macro_rules! dispatch {
    ($backend:expr, $lanes:ident => $body:expr) => {
        match $backend {
            #[cfg(target_arch = "x86_64")]
            backend if backend.has_avx2() => {
                type $lanes = $crate::simd::avx2::Avx2;
                $body
            }
            _ => {
                type $lanes = $crate::simd::portable::Portable;
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// Compiles `$body` as [`vectorized`] does, with `$vector` naming the widest [`Vector`] of `$backend`.
///
/// This is the only place that names the AVX-512 type.
macro_rules! dispatch_widest {
    ($backend:expr, $vector:ident => $body:expr) => {
        match $backend {
            #[cfg(target_arch = "x86_64")]
            backend if backend.has_avx512() => {
                type $vector = $crate::simd::avx512::Avx512;
                $crate::simd::vectorized!($vector, $body)
            }
            backend => $crate::simd::dispatch!(backend, $vector => $crate::simd::vectorized!($vector, $body)),
        }
    };
}
pub(crate) use dispatch_widest;

/// Compiles `$body` as a function of its own, with the instructions of `$lanes` enabled.
///
/// Whatever it calls on vectors must be inlined into it, or it loses those instructions.
macro_rules! vectorized {
    ($lanes:ty, $body:expr) => {
        <$lanes as $crate::simd::Vector>::vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// A closure that is always inlined, as every closure over vectors must be.
macro_rules! inlined {
    ($closure:expr) => {
        ::core::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}
pub(crate) use inlined;
