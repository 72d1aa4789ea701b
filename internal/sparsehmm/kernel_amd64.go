//go:build !purego

package sparsehmm

import "golang.org/x/sys/cpu"

// vectorKernel is nil if the processor cannot run it.
var vectorKernel = func() *kernel {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	return &kernel{
		weigh: weighAVX2, measure: measureAVX2, gather: gatherAVX2, enter: enterAVX2,
		sum: sumAVX2, best: bestAVX2, reverse: reverseAVX2, leave: leaveAVX2,
	}
}()
