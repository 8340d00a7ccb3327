/* dlsym reads its return address to learn who is asking, and C cannot promise a tail call. See route_dlsym. */
    .text
    .globl dlsym
    .type dlsym, %function
    .p2align 4
dlsym:
    .cfi_startproc
#if defined __x86_64__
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
#elif defined __aarch64__
    hint 34                     /* bti c */
    stp x29, x30, [sp, -48]!
    .cfi_adjust_cfa_offset 48
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x0, x1, [sp, 16]
    mov x2, x30                 /* the caller */
    add x3, sp, 32              /* where the answer goes */
    bl route_dlsym
    mov x16, x0                 /* a guarded function may be jumped to only through x16 or x17 */
    ldp x0, x1, [sp, 16]
    ldr x2, [sp, 32]
    ldp x29, x30, [sp], 48
    .cfi_adjust_cfa_offset -48
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 1f
    br x16
1:  mov x0, x2
    ret
#else
#error "the shim is written for x86-64 and aarch64"
#endif
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", %progbits
