// Command sparsehmm writes the AVX2 kernel of internal/sparsehmm, whose
// kernel.go says what each function does and whose kernel_portable.go is the
// same arithmetic in Go. A tile is four vectors.
package main

//go:generate go run . -out ../../sparsehmm/avx2_amd64.s -stubs ../../sparsehmm/avx2_amd64.go -pkg sparsehmm

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/ramus-phylo/ramus/internal/asmgen/f64"
)

// Sizes and offsets, in bytes.
const (
	vector = 32
	tile   = 4 * vector

	termSize, termAt, termLast = 16, 8, 12
)

// The package's types, spelled out.
const (
	cells = "*[16]float64"
	ints  = "*[16]int32"
	scale = "struct{ unit, size int32 }"
	terms = "[]struct{ weight float64; at int32; last bool }"
)

const bias, fractionBits = 1023, 52

func main() {
	ConstraintExpr("!purego")
	weigh()
	measure()
	gather()
	enter()
	combine("sumAVX2", func(v operand.Mem, weight, sum reg.VecVirtual) { VFMADD231PD(v, weight, sum) })
	combine("bestAVX2", func(v operand.Mem, weight, best reg.VecVirtual) { VMAXPD(f64.Product(v, weight), best, best) })
	reverse()
	leave()
	Generate()
}

func function(name, parameters string) {
	TEXT(name, NOSPLIT, "func("+parameters+")")
	Pragma("noescape")
}

func finish() {
	VZEROUPPER()
	RET()
}

func value(name string) reg.Register { return Load(Param(name), GP64()) }

// slice returns where a slice argument begins.
func slice(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

// bounds returns where a slice of elements of 2^shift bytes begins and ends.
func bounds(name string, shift uint8) (begin, end reg.Register) {
	begin, end = slice(name), Load(Param(name).Len(), GP64())
	SHLQ(operand.U8(shift), end)
	ADDQ(begin, end)
	return begin, end
}

// stride returns an argument that counts numbers, in bytes.
func stride(name string) reg.Register {
	r := value(name)
	SHLQ(operand.U8(3), r)
	return r
}

// at addresses the v-th vector from p.
func at(p reg.Register, v int) operand.Mem { return operand.Mem{Base: p, Disp: v * vector} }

// repeat runs body, and moves p on by step, until p reaches end.
func repeat(label string, p, end reg.Register, step uint32, body func()) {
	Label(label)
	body()
	ADDQ(operand.U32(step), p)
	CMPQ(p, end)
	JB(operand.LabelRef(label))
}

// splat returns a vector of four copies of bits.
func splat(bits uint64) reg.VecVirtual {
	r, v := GP64(), YMM()
	MOVQ(operand.U64(bits), r)
	VMOVQ(r, v.AsX())
	VPBROADCASTQ(v.AsX(), v)
	return v
}

type registers [4]reg.VecVirtual

func zeroTile() registers { return registers{f64.Zero(), f64.Zero(), f64.Zero(), f64.Zero()} }

func loadTile(p reg.Register) (t registers) {
	for v := range t {
		t[v] = f64.Load(at(p, v))
	}
	return t
}

func (t registers) store(p reg.Register) {
	for v := range t {
		VMOVUPD(t[v], at(p, v))
	}
}

func (t registers) clear() {
	for _, v := range t {
		VXORPD(v, v, v)
	}
}

// weigh holds a scale in each lane, with the unit in the lower half.
func weigh() {
	function("weighAVX2", "factors *[3][16]float64, units "+ints+", corner *[16]"+scale+", sides *[17]"+scale)
	factors, units, corner, sides := value("factors"), value("units"), value("corner"), value("sides")
	biases, zeros := splat(bias), f64.Zero()
	for v := range 4 {
		before := []reg.VecVirtual{f64.Load(at(corner, v)), f64.Load(at(sides, v)), f64.Load(at(sides, v).Offset(8))}
		unit, packed := YMM(), YMM()
		VPMAXSD(before[0], before[1], unit)
		VPMAXSD(before[2], unit, unit)
		VPSRLQ(operand.U8(32), unit, unit)
		VPSHUFD(operand.U8(0b10_00), unit, packed)
		VPERMQ(operand.U8(0b10_00), packed, packed)
		VMOVDQU(packed.AsX(), operand.Mem{Base: units, Disp: v * vector / 2})
		VPSUBD(biases, unit, unit)
		for kind, power := range before {
			VPSUBD(unit, power, power)
			VPMAXSD(zeros, power, power)
			VPSLLQ(operand.U8(fractionBits), power, power)
			VMOVUPD(power, at(factors, 4*kind+v))
		}
	}
	finish()
}

func measure() {
	const deadUnit, deadSize = 1<<32 - 1<<30, 1<<32 - 1<<29
	function("measureAVX2", "dst *[16]"+scale+", units "+ints+", totals "+cells)
	dst, units, totals := value("dst"), value("units"), value("totals")
	biases, dead, zeros := splat(bias), splat(deadSize<<32|deadUnit), f64.Zero()
	for v := range 4 {
		size, unit, isDead := f64.Load(at(totals, v)), YMM(), YMM()
		VPSRLQ(operand.U8(fractionBits), size, size)
		VPCMPEQQ(zeros, size, isDead)
		VPMOVZXDQ(operand.Mem{Base: units, Disp: v * vector / 2}, unit)
		VPADDD(unit, size, size)
		VPSUBD(biases, size, size)
		VPSLLQ(operand.U8(32), size, size)
		VPOR(unit, size, size)
		VBLENDVPD(isDead, dead, size, size)
		VMOVUPD(size, at(dst, v))
	}
	finish()
}

// gather blends plain loads, since the gather instruction is slow on many processors.
func gather() {
	function("gatherAVX2", "dst, table []float64, x, y "+ints)
	first, end := bounds("dst", 3)
	table, x, y := slice("table"), value("x"), value("y")
	for v := range 4 {
		var index [4]reg.GPVirtual
		for lane := range index {
			index[lane] = GP64()
			MOVL(operand.Mem{Base: x, Disp: 4 * (4*v + lane)}, index[lane].As32())
			ADDL(operand.Mem{Base: y, Disp: 4 * (4*v + lane)}, index[lane].As32())
		}
		dst, src := GP64(), GP64()
		MOVQ(first, dst)
		MOVQ(table, src)
		repeat("vector"+"0123"[v:v+1], dst, end, tile, func() {
			all, one := YMM(), YMM()
			VBROADCASTSD(operand.Mem{Base: src, Index: index[0], Scale: 8}, all)
			for lane := 1; lane < 4; lane++ {
				VBROADCASTSD(operand.Mem{Base: src, Index: index[lane], Scale: 8}, one)
				VBLENDPD(operand.U8(1<<lane), one, all, all)
			}
			VMOVUPD(all, at(dst, v))
			ADDQ(operand.U8(8), src)
		})
	}
	finish()
}

func enter() {
	function("enterAVX2", "dst, sent []float64, sentStride int, emit []float64, emitStride int, factor, totals "+cells)
	dst, end := bounds("dst", 3)
	sent, sentStride, emit, emitStride := slice("sent"), stride("sentStride"), slice("emit"), stride("emitStride")
	sums := value("totals")
	factor, totals := loadTile(value("factor")), loadTile(sums)
	repeat("states", dst, end, tile, func() {
		for v := range 4 {
			f := f64.Product(at(emit, v), f64.Product(at(sent, v), factor[v]))
			VMOVUPD(f, at(dst, v))
			VADDPD(f, totals[v], totals[v])
		}
		ADDQ(sentStride, sent)
		ADDQ(emitStride, emit)
	})
	totals.store(sums)
	finish()
}

// eachTerm runs body on each term, with its weight and the tile of nodes that it
// reads, and then done if it is the last of its sum.
func eachTerm(nodes reg.Register, body func(weight reg.VecVirtual, src reg.Register), done func()) {
	term, end := bounds("terms", 4)
	Label("terms")
	weight, src := YMM(), GP64()
	MOVL(operand.Mem{Base: term, Disp: termAt}, src.As32())
	LEAQ(operand.Mem{Base: nodes, Index: src, Scale: 8}, src)
	VBROADCASTSD(operand.Mem{Base: term}, weight)
	body(weight, src)
	ADDQ(operand.U8(termSize), term)
	CMPB(operand.Mem{Base: term, Disp: termLast - termSize}, operand.U8(0))
	JEQ(operand.LabelRef("terms"))
	done()
	CMPQ(term, end)
	JB(operand.LabelRef("terms"))
}

func combine(name string, add func(v operand.Mem, weight, sum reg.VecVirtual)) {
	function(name, "dst []float64, stride int, nodes []float64, terms "+terms)
	dst, step, sum := slice("dst"), stride("stride"), zeroTile()
	eachTerm(slice("nodes"), func(weight reg.VecVirtual, src reg.Register) {
		for v := range 4 {
			add(at(src, v), weight, sum[v])
		}
	}, func() {
		sum.store(dst)
		sum.clear()
		ADDQ(step, dst)
	})
	finish()
}

func reverse() {
	function("reverseAVX2", "values, nodes, uses []float64, terms "+terms)
	values, uses := slice("values"), slice("uses")
	nodes, node := bounds("nodes", 3)
	SUBQ(operand.U32(tile), node)
	dst := GP64()
	LEAQ(operand.Mem{Base: values, Index: node, Scale: 1}, dst)
	SUBQ(nodes, dst)
	sum, forward := zeroTile(), loadTile(node)
	eachTerm(values, func(weight reg.VecVirtual, src reg.Register) {
		used := f64.Load(at(uses, 0))
		for v, backward := range loadTile(src) {
			VFMADD231PD(backward, weight, sum[v])
			VFMADD231PD(backward, forward[v], used)
		}
		VMOVUPD(used, at(uses, 0))
		ADDQ(operand.U8(vector), uses)
	}, func() {
		sum.store(dst)
		sum.clear()
		SUBQ(operand.U32(tile), dst)
		SUBQ(operand.U32(tile), node)
		CMPQ(node, nodes)
		CMOVQCS(nodes, node)
		for v := range forward {
			VMOVUPD(at(node, v), forward[v])
		}
	})
	finish()
}

func leave() {
	function("leaveAVX2", "dst []float64, dstStride int, forward, backward, emit, posteriors []float64, emitStride int, totals "+cells)
	forward, end := bounds("forward", 3)
	dst, dstStride, backward := slice("dst"), stride("dstStride"), slice("backward")
	emit, posteriors, emitStride := slice("emit"), slice("posteriors"), stride("emitStride")
	sums := value("totals")
	totals, zeros := loadTile(sums), f64.Zero()
	repeat("states", forward, end, tile, func() {
		for v := range 4 {
			const greater = 0x1e
			f, b := f64.Load(at(forward, v)), YMM()
			VCMPPD(operand.U8(greater), zeros, f, b)
			VANDPD(at(backward, v), b, b)
			VMOVUPD(f64.Product(at(emit, v), b), at(dst, v))
			VFMADD231PD(f, b, totals[v])
			VFMADD213PD(at(posteriors, v), f, b)
			VMOVUPD(b, at(posteriors, v))
		}
		ADDQ(operand.U32(tile), backward)
		ADDQ(dstStride, dst)
		ADDQ(emitStride, emit)
		ADDQ(emitStride, posteriors)
	})
	totals.store(sums)
	finish()
}
