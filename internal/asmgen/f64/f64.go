// Package f64 emits the operations on vectors of four float64 that several
// generators need. Each returns a new register.
package f64

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Load returns a copy of src, which need not be aligned.
func Load(src operand.Op) reg.VecVirtual {
	v := build.YMM()
	build.VMOVUPD(src, v)
	return v
}

// Zero returns four zeros.
func Zero() reg.VecVirtual {
	v := build.YMM()
	build.VXORPD(v, v, v)
	return v
}

// Product returns a times b.
func Product(a operand.Op, b reg.VecVirtual) reg.VecVirtual {
	v := build.YMM()
	build.VMULPD(a, b, v)
	return v
}
