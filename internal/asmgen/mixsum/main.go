// Command mixsum writes the AVX2 kernels of internal/mixsum.
package main

import (
	"math"

	"github.com/ramus-phylo/ramus/internal/asmgen/f64"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../../mixsum/avx2_amd64.s -stubs ../../mixsum/avx2_amd64.go -pkg mixsum

func main() {
	build.ConstraintExpr("amd64,!purego")
	log1p()
	score()
	exp()
	tally()
	build.Generate()
}

func begin(name, signature string) {
	build.TEXT(name+"AVX2", build.NOSPLIT, signature)
	build.Pragma("noescape")
}

// constants returns a function that gives each value a vector in a new table.
func constants(name string) func(v float64) operand.Mem {
	table, used := build.GLOBL(name, build.RODATA|build.NOPTR), 0
	return func(v float64) operand.Mem {
		at := table.Offset(used)
		for range 4 {
			build.DATA(used, operand.U64(math.Float64bits(v)))
			used += 8
		}
		return at
	}
}

// base loads the address of a slice argument.
func base(name string) reg.Register { return build.Load(build.Param(name).Base(), build.GP64()) }

// size loads the length of a slice argument in bytes.
func size(name string) reg.Register {
	n := build.Load(build.Param(name).Len(), build.GP64())
	build.SHLQ(operand.U8(3), n)
	return n
}

// rows returns the addresses of the rows of a matrix argument.
func rows(name string, count int, stride reg.Register) []reg.Register {
	r := []reg.Register{base(name)}
	for i := 1; i < count; i++ {
		r = append(r, build.GP64())
		build.LEAQ(operand.Mem{Base: r[i-1], Index: stride, Scale: 1}, r[i])
	}
	return r
}

// splat loads a float argument into every lane.
func splat(name string) reg.VecVirtual {
	v := build.YMM()
	arg, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	build.VBROADCASTSD(arg.Addr, v)
	return v
}

// splats loads each element of the array argument coef into every lane.
func splats() (v [4]reg.VecVirtual) {
	coef := build.Load(build.Param("coef"), build.GP64())
	for i := range v {
		v[i] = build.YMM()
		build.VBROADCASTSD(operand.Mem{Base: coef, Disp: 8 * i}, v[i])
	}
	return v
}

// op emits a three-operand instruction into a new register.
func op(instruction func(...operand.Op), b, a operand.Op) reg.VecVirtual {
	v := build.YMM()
	instruction(b, a, v)
	return v
}

// loop emits body once for each vector of n bytes.
func loop(n reg.Register, body func(at func(reg.Register) operand.Mem)) {
	i := build.GP64()
	build.XORQ(i, i)
	build.Label("loop")
	body(func(p reg.Register) operand.Mem { return operand.Mem{Base: p, Index: i, Scale: 1} })
	build.ADDQ(operand.U8(32), i)
	build.CMPQ(i, n)
	build.JLT(operand.LabelRef("loop"))
}

// reduce combines the lanes of v and returns the result.
func reduce(combine func(...operand.Op), v reg.VecVirtual) {
	other := build.XMM()
	build.VEXTRACTF128(operand.U8(1), v, other)
	combine(other, v.AsX(), v.AsX())
	build.VPERMILPD(operand.U8(1), v.AsX(), other)
	combine(other, v.AsX(), v.AsX())
	build.VZEROUPPER()
	build.Store(v.AsX(), build.ReturnIndex(0))
	build.RET()
}

// horner evaluates a polynomial whose coefficients start with the highest.
func horner(x reg.VecVirtual, coefs []operand.Mem) reg.VecVirtual {
	p := f64.Load(coefs[0])
	for _, c := range coefs[1:] {
		build.VFMADD213PD(c, x, p)
	}
	return p
}

// log1p writes y = 1 + ρx as m·2ᵉ with m in [√½, √2), and sums the series of
// ln m = 2·atanh((m − 1)/(m + 1)).
func log1p() {
	constant := constants("logTable")
	one, rootHalf, ln2, two52 := constant(1), constant(math.Sqrt2/2), constant(math.Ln2), constant(0x1p52)
	var series []operand.Mem
	for k := 17; k >= 1; k -= 2 {
		series = append(series, constant(2/float64(k)))
	}
	begin("log1p", "func(logs, slopes, x []float64, rho float64)")
	logs, slopes, x, rho := base("logs"), base("slopes"), base("x"), splat("rho")
	loop(size("x"), func(at func(reg.Register) operand.Mem) {
		y := f64.Load(at(x))
		build.VFMADD213PD(one, rho, y)
		e := op(build.VPSUBQ, rootHalf, y)
		build.VPSRLQ(operand.U8(52), e, e)
		m := op(build.VPSUBQ, op(build.VPSLLQ, operand.U8(52), e), y)
		build.VORPD(two52, e, e)
		build.VSUBPD(two52, e, e)
		build.Comment("One division serves for both 1/y and 1/(m + 1).")
		above := op(build.VADDPD, one, m)
		inverse := op(build.VDIVPD, op(build.VMULPD, above, y), f64.Load(one))
		build.VMOVUPD(op(build.VMULPD, inverse, op(build.VMULPD, above, rho)), at(slopes))
		s := op(build.VMULPD, inverse, op(build.VMULPD, y, op(build.VSUBPD, one, m)))
		result := op(build.VMULPD, s, horner(op(build.VMULPD, s, s), series))
		build.VFMADD231PD(ln2, e, result)
		build.VMOVUPD(result, at(logs))
	})
	build.VZEROUPPER()
	build.RET()
}

func score() {
	lowest := constants("scoreTable")(math.Inf(-1))
	begin("score", "func(dst, table, cost []float64, coef *[4]float64) float64")
	n := size("dst")
	dst, table, cost, coef, top := base("dst"), rows("table", 4, n), base("cost"), splats(), f64.Load(lowest)
	loop(n, func(at func(reg.Register) operand.Mem) {
		sum := f64.Load(at(table[3]))
		for j := range 3 {
			build.VFMADD231PD(at(table[j]), coef[j], sum)
		}
		build.VFNMADD231PD(at(cost), coef[3], sum)
		build.VMOVUPD(sum, at(dst))
		build.VMAXPD(sum, top, top)
	})
	reduce(build.VMAXPD, top)
}

// exp writes x as k·ln 2 + r with |r| ≤ ½·ln 2, and sums the series of eʳ.
func exp() {
	constant := constants("expTable")
	// Adding rounder leaves the nearest integer in the low bits.
	log2e, ln2, rounder := constant(math.Log2E), constant(math.Ln2), constant(0x1.8p52)
	var series []operand.Mem
	for k := 11; k >= 0; k-- {
		series = append(series, constant(1/math.Gamma(float64(k+1))))
	}
	begin("exp", "func(x []float64, shift, floor float64) float64")
	xs, shift, floor, sum := base("x"), splat("shift"), splat("floor"), f64.Zero()
	round, scale := f64.Load(rounder), f64.Load(log2e)
	loop(size("x"), func(at func(reg.Register) operand.Mem) {
		x := op(build.VSUBPD, shift, f64.Load(at(xs)))
		const greaterOrEqual = 0x1d
		keep := build.YMM()
		build.VCMPPD(operand.U8(greaterOrEqual), floor, x, keep)
		k := f64.Load(round)
		build.VFMADD231PD(scale, x, k)
		build.VFNMADD231PD(ln2, op(build.VSUBPD, round, k), x)
		result := op(build.VPADDQ, op(build.VPSLLQ, operand.U8(52), k), horner(x, series))
		build.VANDPD(keep, result, result)
		build.VMOVUPD(result, at(xs))
		build.VADDPD(result, sum, sum)
	})
	reduce(build.VADDPD, sum)
}

func tally() {
	begin("tally", "func(sums, z, cost, slope []float64, coef *[4]float64, scale float64) float64")
	n := size("z")
	coef, scale, total := splats(), splat("scale"), f64.Zero()
	sums, zs, cost, slope := rows("sums", 5, n), base("z"), base("cost"), base("slope")
	loop(n, func(at func(reg.Register) operand.Mem) {
		z := op(build.VMULPD, at(zs), scale)
		build.VFMADD231PD(at(cost), z, total)
		for j, x := range []reg.VecVirtual{z, z, z, op(build.VMULPD, at(slope), z)} {
			sum := f64.Load(at(sums[j]))
			build.VFMADD231PD(coef[j], x, sum)
			build.VMOVUPD(sum, at(sums[j]))
		}
		build.VMOVUPD(op(build.VADDPD, at(sums[4]), z), at(sums[4]))
	})
	reduce(build.VADDPD, total)
}
