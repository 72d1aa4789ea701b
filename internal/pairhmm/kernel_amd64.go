//go:build !purego

package pairhmm

import "golang.org/x/sys/cpu"

// vectorKernel is nil if the processor cannot run it.
var vectorKernel = func() *kernel {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	return &kernel{
		lanes:    4,
		forward:  forwardAVX2,
		backward: backwardAVX2,
		rescale:  rescaleAVX2,
		multiply: multiplyAVX2,
	}
}()
