package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// expIntegral emits the loop of dense.AddExpIntegral. It computes both the
// expansion and the quotient for every entry, and blends them.
func expIntegral() {
	build.TEXT("expIntegral", build.NOSPLIT, "func(dst, x, values, half *float64, size, n int, t float64)")
	build.Pragma("noescape")
	build.Doc(
		"expIntegral does the leading size×size entries of AddExpIntegral, whose rows",
		"are n apart. The size must be a positive multiple of 4.",
	)
	dst, x, values, half, size, n := param("dst"), param("x"), param("values"), param("half"), param("size"), param("n")
	t := build.YMM()
	build.VBROADCASTSD(operand.NewParamAddr("t", 48), t)
	limit := constant("expansionLimit", 0.25)
	var coefficients []reg.VecVirtual // of sinh(y)/y in z = (2y)², highest first
	for i, divisor := range []float64{40874803200, 92897280, 322560, 1920, 24, 1} {
		coefficients = append(coefficients, constant(fmt.Sprint("sinhc", 5-i), 1/divisor))
	}
	at := func(base, index reg.Register) operand.Mem { return operand.Mem{Base: base, Index: index, Scale: 8} }

	k, l := build.GP64(), build.GP64()
	build.XORQ(k, k)
	build.Label("row")
	vk, hk := build.YMM(), build.YMM()
	build.VBROADCASTSD(at(values, k), vk)
	build.VBROADCASTSD(at(half, k), hk)
	build.XORQ(l, l)

	build.Label("column")
	gap, hl, z, quotient, expansion := build.YMM(), build.YMM(), build.YMM(), build.YMM(), build.YMM()
	build.VSUBPD(at(values, l), vk, gap)
	build.VMOVUPD(at(half, l), hl)
	build.VMULPD(hk, hk, quotient)
	build.VFNMADD231PD(hl, hl, quotient)
	build.VDIVPD(gap, quotient, quotient)
	build.VMULPD(t, gap, z)
	build.VMULPD(z, z, z)
	build.VMOVAPD(coefficients[0], expansion)
	for _, c := range coefficients[1:] {
		build.VFMADD213PD(c, z, expansion)
	}
	build.VMULPD(hk, hl, hl)
	build.VMULPD(t, hl, hl)
	build.VMULPD(hl, expansion, expansion)
	const lessThan = 1
	build.VCMPPD(operand.U8(lessThan), limit, z, z)
	build.VBLENDVPD(z, expansion, quotient, quotient)
	build.VMOVUPD(at(dst, l), z)
	build.VFMADD231PD(at(x, l), quotient, z)
	build.VMOVUPD(z, at(dst, l))
	build.ADDQ(operand.U8(4), l)
	build.CMPQ(l, size)
	build.JLT(operand.LabelRef("column"))

	build.LEAQ(at(dst, n), dst)
	build.LEAQ(at(x, n), x)
	build.INCQ(k)
	build.CMPQ(k, size)
	build.JLT(operand.LabelRef("row"))
	build.VZEROUPPER()
	build.RET()
}

// constant broadcasts a value, bit for bit, into a new register.
func constant(name string, value float64) reg.VecVirtual {
	v := build.YMM()
	build.VBROADCASTSD(build.ConstData(name, operand.U64(math.Float64bits(value))), v)
	return v
}
