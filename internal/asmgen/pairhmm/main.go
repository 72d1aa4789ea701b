// Command pairhmm writes the AVX2 kernel of internal/pairhmm, whose kernel.go
// explains the layout and whose kernel_scalar.go is the same arithmetic in Go.
//
// Matches and deletions need only the row above, but an insertion needs the
// column to its left, which for the first vector is in another lane. So each
// sweep has two passes: one that runs along every lane as if nothing entered
// it, and, after a short scan over the lanes, one with what really does.
package main

//go:generate go run . -out ../../pairhmm/avx2_amd64.s -stubs ../../pairhmm/avx2_amd64.go -pkg pairhmm

import (
	"math"

	"github.com/ramus-phylo/ramus/internal/asmgen/f64"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	m, i, d = 0, 1, 2
	vector  = 32 // bytes
	// table is the underlying type of the package's weights and laneSums.
	table = "*[3][3][4]float64"
)

var negligible operand.Mem

func main() {
	ConstraintExpr("!purego")
	negligible = constant("negligible", math.Float64bits(0x1p-600))
	forward()
	backward()
	rescale()
	multiply()
	Generate()
}

func constant(name string, bits uint64) operand.Mem {
	mem := GLOBL(name, RODATA|NOPTR)
	for lane := range 4 {
		DATA(8*lane, operand.U64(bits))
	}
	return mem
}

// A sweep addresses the planes of a function's arguments by one offset.
type sweep struct {
	size, offset reg.Register // in bytes
}

// newSweep takes the size of a plane from the argument that is one plane.
func newSweep(plane string) sweep {
	size := Load(Param(plane).Len(), GP64())
	SHLQ(operand.U8(3), size)
	return sweep{size, GP64()}
}

// planes returns the starts of the first n planes of an argument.
func (s sweep) planes(name string, n int) []reg.Register {
	starts := []reg.Register{Load(Param(name).Base(), GP64())}
	for len(starts) < n {
		next := GP64()
		LEAQ(operand.Mem{Base: starts[len(starts)-1], Index: s.size, Scale: 1}, next)
		starts = append(starts, next)
	}
	return starts
}

// at addresses the current vector of a plane.
func (s sweep) at(plane reg.Register) operand.Mem {
	return operand.Mem{Base: plane, Index: s.offset, Scale: 1}
}

// last addresses the last vector of a plane.
func (s sweep) last(plane reg.Register) operand.Mem {
	return operand.Mem{Base: plane, Index: s.size, Scale: 1, Disp: -vector}
}

// runs addresses the vector that follows the two planes of the scales.
func (s sweep) runs(scales reg.Register) operand.Mem {
	return operand.Mem{Base: scales, Index: s.size, Scale: 2}
}

func (s sweep) rightward(label string, body func()) {
	XORQ(s.offset, s.offset)
	Label(label)
	body()
	ADDQ(operand.U8(vector), s.offset)
	CMPQ(s.offset, s.size)
	JB(operand.LabelRef(label))
}

func (s sweep) leftward(label string, body func()) {
	LEAQ(operand.Mem{Base: s.size, Disp: -vector}, s.offset)
	Label(label)
	body()
	SUBQ(operand.U8(vector), s.offset)
	JAE(operand.LabelRef(label))
}

// entries returns the addresses of the nine vectors of a table argument.
func entries(name string) (t [3][3]operand.Op) {
	base := Load(Param(name), GP64())
	for from := range t {
		for to := range t[from] {
			t[from][to] = operand.Mem{Base: base, Disp: (3*from + to) * vector}
		}
	}
	return t
}

// toNextLane moves each lane's value up one lane, and zero into the first.
func toNextLane(v reg.VecVirtual) {
	VPERMPD(operand.U8(0b10_01_00_00), v, v)
	VBLENDPD(operand.U8(0b0001), f64.Zero(), v, v)
}

// toPreviousLane moves each lane's value down one lane, and zero into the last.
func toPreviousLane(v reg.VecVirtual) {
	VPERMPD(operand.U8(0b11_11_10_01), v, v)
	VBLENDPD(operand.U8(0b1000), f64.Zero(), v, v)
}

// scan turns what each lane sends on by itself into what enters each lane.
func scan(own reg.VecVirtual, runs operand.Mem, shift func(reg.VecVirtual)) reg.VecVirtual {
	enters := f64.Load(own)
	shift(enters)
	for range 2 {
		VFMADD132PD(runs, own, enters)
		shift(enters)
	}
	return enters
}

func forward() {
	TEXT("forwardAVX2", NOSPLIT, "func(w "+table+", row, above, odds, scales []float64)")
	Pragma("noescape")
	s := newSweep("odds")
	row, above := s.planes("row", 3), s.planes("above", 3)
	odds, ratio := s.planes("odds", 1)[0], s.planes("scales", 1)[0]
	w := entries("w")
	for from := range w {
		for to := range w[from] {
			w[from][to] = f64.Load(w[from][to])
		}
	}
	leave := func(dst reg.VecVirtual, cell [3]reg.VecVirtual, to int) {
		VMULPD(w[m][to], cell[m], dst)
		VFMADD231PD(w[i][to], cell[i], dst)
		VFMADD231PD(w[d][to], cell[d], dst)
	}
	cellAbove := func(address func(reg.Register) operand.Mem) [3]reg.VecVirtual {
		return [3]reg.VecVirtual{f64.Load(address(above[m])), f64.Load(address(above[i])), f64.Load(address(above[d]))}
	}

	toM := YMM()
	leave(toM, cellAbove(s.last), m)
	toNextLane(toM)
	own := f64.Zero()
	s.rightward("matches", func() {
		match := f64.Product(s.at(odds), toM)
		up, del := cellAbove(s.at), YMM()
		leave(toM, up, m)
		leave(del, up, d)
		r := f64.Load(s.at(ratio))
		VMULPD(r, match, match)
		VMOVUPD(match, s.at(row[m]))
		VMOVUPD(del, s.at(row[d]))
		Comment("The I plane holds, for now, what M and D send to the next column's I.")
		opens := f64.Product(w[m][i], match)
		VFMADD231PD(w[d][i], del, opens)
		VMOVUPD(opens, s.at(row[i]))
		VFMADD213PD(opens, f64.Product(w[i][i], r), own)
	})

	toI := scan(own, s.runs(ratio), toNextLane)
	s.rightward("inserts", func() {
		r := f64.Load(s.at(ratio))
		ins := f64.Product(toI, r)
		VFMADD213PD(s.at(row[i]), f64.Product(w[i][i], r), toI)
		VMOVUPD(ins, s.at(row[i]))
	})
	VZEROUPPER()
	RET()
}

func backward() {
	TEXT("backwardAVX2", NOSPLIT, "func(w, sums "+table+", back, row, odds, scales, matches, inserts []float64)")
	Pragma("noescape")
	s := newSweep("odds")
	back := s.planes("back", 3)
	odds, ratio := s.planes("odds", 1)[0], s.planes("scales", 1)[0]
	w := entries("w")

	viaM := f64.Product(operand.Mem{Base: odds}, f64.Load(operand.Mem{Base: ratio}))
	VMULPD(operand.Mem{Base: back[m]}, viaM, viaM)
	toPreviousLane(viaM)
	own := f64.Zero()
	s.leftward("shift", func() {
		r, below := f64.Load(s.at(ratio)), f64.Load(s.at(back[m]))
		Comment("The M plane holds, for now, the weight of going on by a match.")
		VMOVUPD(viaM, s.at(back[m]))
		closes := f64.Product(w[i][m], viaM)
		VFMADD231PD(w[i][d], f64.Load(s.at(back[d])), closes)
		VMULPD(r, closes, closes)
		VFMADD213PD(closes, f64.Product(w[i][i], r), own)
		VMULPD(below, f64.Product(s.at(odds), r), viaM)
	})
	viaI := scan(own, s.runs(ratio), toPreviousLane)

	row := s.planes("row", 3)
	posteriors := [2]reg.Register{m: s.planes("matches", 1)[0], i: s.planes("inserts", 1)[0]}
	var sums [3][3]reg.VecVirtual
	for from, vectors := range entries("sums") {
		for to, v := range vectors {
			sums[from][to] = f64.Load(v)
		}
	}
	s.leftward("cells", func() {
		via := [3]reg.VecVirtual{f64.Load(s.at(back[m])), viaI, f64.Load(s.at(back[d]))}
		for _, from := range []int{m, d, i} { // I last, since it replaces viaI
			f, b := f64.Load(s.at(row[from])), f64.Load(negligible)
			for _, to := range []int{m, d, i} {
				VFMADD231PD(w[from][to], via[to], b)
				VFMADD231PD(f, via[to], sums[from][to])
			}
			if from == i {
				VMULPD(s.at(ratio), b, viaI)
			} else {
				VMOVUPD(b, s.at(back[from]))
			}
			if from != d {
				VFMADD213PD(s.at(posteriors[from]), f, b)
				VMOVUPD(b, s.at(posteriors[from]))
			}
		}
	})
	for from, vectors := range entries("sums") {
		for to, v := range vectors {
			VMOVUPD(sums[from][to], v)
		}
	}
	VZEROUPPER()
	RET()
}

func rescale() {
	exponentBits, twoBits := constant("exponent", 0x7ff<<52), constant("two", 0x7fe<<52)
	oneBits := constant("one", math.Float64bits(1))
	TEXT("rescaleAVX2", NOSPLIT, "func(w "+table+", factor, row, scales, old []float64)")
	Pragma("noescape")
	s := newSweep("factor")
	row := s.planes("row", 3)
	factor, ratio, old := s.planes("factor", 1)[0], s.planes("scales", 1)[0], s.planes("old", 1)[0]
	extend, exponent, two := f64.Load(entries("w")[i][i]), f64.Load(exponentBits), f64.Load(twoBits)
	powerOfTwo := func(address func(reg.Register) operand.Mem) reg.VecVirtual {
		v := f64.Load(address(row[m]))
		VADDPD(address(row[i]), v, v)
		VADDPD(address(row[d]), v, v)
		VANDPD(exponent, v, v)
		return v
	}

	left := powerOfTwo(s.last)
	toNextLane(left)
	run := f64.Load(oneBits)
	s.rightward("cells", func() {
		power, f := powerOfTwo(s.at), YMM()
		VPSUBQ(power, two, f)
		VMOVUPD(f, s.at(factor))
		for _, plane := range row {
			VMOVUPD(f64.Product(s.at(plane), f), s.at(plane))
		}
		r := f64.Product(s.at(old), f64.Product(left, f))
		VMOVUPD(r, s.at(ratio))
		VMOVAPD(power, left)
		VMULPD(f64.Product(extend, r), run, run)
		matters := YMM()
		const greater = 0x1e
		VCMPPD(operand.U8(greater), negligible, run, matters)
		VANDPD(matters, run, run)
	})
	VMOVUPD(run, s.runs(ratio))
	VZEROUPPER()
	RET()
}

func multiply() {
	TEXT("multiplyAVX2", NOSPLIT, "func(dst, by []float64)")
	Pragma("noescape")
	s := newSweep("dst")
	dst, by := s.planes("dst", 1)[0], s.planes("by", 1)[0]
	s.rightward("cells", func() {
		VMOVUPD(f64.Product(s.at(by), f64.Load(s.at(dst))), s.at(dst))
	})
	VZEROUPPER()
	RET()
}
