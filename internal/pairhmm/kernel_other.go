//go:build !amd64 || purego

package pairhmm

// vectorKernel is nil: this build has none.
var vectorKernel *kernel
