; What both kinds of GPU do.

; The first thread to throw writes its site and its ids into the launch's record.
define internal void @irc.record_throw(ptr %failure, i64 %site) alwaysinline #0 {
  %claim = cmpxchg ptr %failure, i64 0, i64 %site monotonic monotonic
  %is_first = extractvalue { i64, i1 } %claim, 1
  br i1 %is_first, label %record, label %done
record:
  call void @irc.record_ids(ptr %failure)
  br label %done
done:
  call void @irc.publish_writes()
  ret void
}

define internal void @irc.store_id(ptr %failure, i64 %position, i32 %id) alwaysinline #0 {
  %field = getelementptr i64, ptr %failure, i64 %position
  %wide = zext i32 %id to i64
  store i64 %wide, ptr %field, align 8
  ret void
}

@irc_dynamic_shared = external addrspace(3) global [0 x i8], align 16
