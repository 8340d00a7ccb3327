/* dlsym reads its return address to learn who is asking, and C cannot promise a tail call. See route_dlsym. */
#ifndef __x86_64__
#error "the shim is written for x86-64"
#endif

    .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    endbr64
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, 8(%rsp)
    mov %rsi, 16(%rsp)
    mov 24(%rsp), %rdx          /* the caller */
    mov %rsp, %rcx              /* where the answer goes */
    call route_dlsym
    mov %rax, %r11
    mov (%rsp), %rax
    mov 8(%rsp), %rdi
    mov 16(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    test %r11, %r11
    jz 1f
    jmp *%r11
1:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", @progbits
