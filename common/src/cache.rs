//! Hints that start a load into the processor's cache without waiting for it.

const LINE_BYTES: usize = 64;

/// Asks for the cache line of `bytes[at]`, which need not exist.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    prefetch_line(bytes.as_ptr().wrapping_add(at));
}

/// Asks for all of a value.
#[inline(always)]
pub fn prefetch_whole<T: ?Sized>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of_val(value)).step_by(LINE_BYTES).for_each(|at| prefetch_line(first.wrapping_add(at)));
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    // SAFETY: a prefetch has no effect that a program can see, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
