#include "unknown_forms.h"

    .text
    .globl unknown_form_stubs
    .hidden unknown_form_stubs, unknown_form_targets, unknown_form_was_called, recorder_has_news
    .balign UNKNOWN_FORM_STUB_SIZE
unknown_form_stubs:
    .cfi_startproc
    .set form, 0
    .rept UNKNOWN_FORMS
    .balign UNKNOWN_FORM_STUB_SIZE
#if defined __x86_64__
    endbr64
    movb $1, unknown_form_was_called + form(%rip)
    movb $1, recorder_has_news(%rip)
    jmp *unknown_form_targets + 8 * form(%rip)
#else
    hint 34                     /* bti c */
    mov w17, 1
    adrp x16, unknown_form_was_called + form
    strb w17, [x16, :lo12:unknown_form_was_called + form]
    adrp x16, recorder_has_news
    add x16, x16, :lo12:recorder_has_news
    stlrb w17, [x16]
    adrp x16, unknown_form_targets + 8 * form
    ldr x16, [x16, :lo12:unknown_form_targets + 8 * form]
    br x16
#endif
    .set form, form + 1
    .endr
    .cfi_endproc

    .bss
    .globl unknown_form_targets, unknown_form_was_called
    .balign 8
unknown_form_targets:
    .zero 8 * UNKNOWN_FORMS
unknown_form_was_called:
    .zero UNKNOWN_FORMS

    .section .note.GNU-stack, "", %progbits
