//go:build !purego

package paircrf

import "golang.org/x/sys/cpu"

// vectorKernel is nil if the processor cannot run it.
var vectorKernel = func() *kernel {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	return &kernel{forwardAVX2, backwardAVX2}
}()
