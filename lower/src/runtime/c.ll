; The C library, LLVM's memory intrinsics, and the allocator of objects.

declare i32 @printf(ptr, ...)

declare i32 @dprintf(i32, ptr, ...)

declare i32 @snprintf(ptr, i64, ptr, ...) nobuiltin

declare i32 @fflush(ptr)

declare void @exit(i32)

declare void @abort()

declare ptr @aligned_alloc(i64, i64) nobuiltin

declare void @free(ptr) nobuiltin

declare ptr @mmap(ptr, i64, i32, i32, i32, i64)

declare i32 @mprotect(ptr, i64, i32)

declare i32 @sched_getaffinity(i32, i64, ptr)

declare i32 @pthread_create(ptr, ptr, ptr, ptr)

declare i32 @pthread_join(i64, ptr)

declare i32 @pthread_once(ptr, ptr)

declare ptr @dlopen(ptr, i32)

declare ptr @dlsym(ptr, ptr)

declare ptr @dlerror()

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

declare void @llvm.va_start.p0(ptr)

declare i1024 @llvm.ctpop.i1024(i1024)

define weak ptr @irc_alloc(i64 %size, i64 %align) #0 {
  %object = call ptr @aligned_alloc(i64 %align, i64 %size)
  %failed = icmp eq ptr %object, null
  br i1 %failed, label %fail, label %done
fail:
  call void @abort()
  unreachable
done:
  ret ptr %object
}
