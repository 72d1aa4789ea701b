//go:build !amd64 || purego

package paircrf

// vectorKernel is nil: this build has none.
var vectorKernel *kernel
