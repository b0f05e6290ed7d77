//! The vector operations that the kernels are written in, and the choice of a back end.
//!
//! Every operation is exactly rounded and works on four logical lanes, so all back ends give
//! the same bits.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod lanes;
pub(crate) mod portable;
mod scalar;
mod ticks;

pub(crate) use lanes::{Floats, LANES, Lanes, per_lane};
pub(crate) use scalar::Scalar;
pub(crate) use ticks::Ticks;

/// The instruction set that the kernels run on. It changes their speed, never their answers.
///
/// ```
/// use windrow_kernels::Backend;
///
/// assert_eq!(Backend::portable().name(), "portable");
/// println!("this machine runs {}", Backend::detect().name());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    /// Set only by `detect`: the AVX2 back end's soundness rests on that.
    avx2: bool,
}

impl Backend {
    /// The fastest back end that this processor supports.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = avx2::is_supported();
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self { avx2 }
    }

    /// The back end that runs everywhere.
    pub const fn portable() -> Self {
        Self { avx2: false }
    }

    /// `"avx2"` or `"portable"`.
    pub const fn name(self) -> &'static str {
        if self.avx2 { "avx2" } else { "portable" }
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) const fn is_avx2(self) -> bool {
        self.avx2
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

/// Evaluates `$body` with `$lanes` naming the vector type of `$backend`.
///
/// This is the only place that names the AVX2 type.
macro_rules! dispatch {
    ($backend:expr, $lanes:ident => $body:expr) => {
        match $backend {
            #[cfg(target_arch = "x86_64")]
            backend if backend.is_avx2() => {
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

/// Compiles `$body` as a function of its own, with the instructions of `$lanes` enabled.
///
/// Whatever it calls on vectors must be inlined into it, or it loses those instructions.
macro_rules! vectorized {
    ($lanes:ty, $body:expr) => {
        <$lanes as $crate::simd::Lanes>::vectorize(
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
