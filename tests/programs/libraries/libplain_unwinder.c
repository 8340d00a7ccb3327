/* Stands in for libunwind under ThreadSanitizer. The real one takes a lock as a thread ends, after the sanitizer has
 * let go of the thread, and backtrace() would show the sanitizer's own frame. */
int __backtrace(void **addresses, int most); /* NOLINT(*-reserved-identifier,cert-dcl*) */

int unw_backtrace(void **addresses, int most)
{
    return __backtrace(addresses, most); /* a tail call, which leaves no frame */
}
