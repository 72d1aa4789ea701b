// Command paircrf writes the AVX2 kernel of internal/paircrf, whose kernel.go
// explains the layout and holds the same arithmetic in Go.
package main

//go:generate go run . -out ../../paircrf/avx2_amd64.s -stubs ../../paircrf/avx2_amd64.go -pkg paircrf

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const vector = 32 // bytes

// The planes of a side, and the vectors of a block of tape.
const (
	link, short, long, flex, letter, bias = 0, 1, 2, 3, 4, 5
	odds, perLeft, perUp, total           = 0, 1, 2, 3
)

func main() {
	ConstraintExpr("!purego")
	forward()
	backward()
	Generate()
}

func constant(name string, value float32) operand.Mem {
	mem := GLOBL(name, RODATA|NOPTR)
	for lane := range 8 {
		DATA(4*lane, operand.U32(math.Float32bits(value)))
	}
	return mem
}

// A sweep walks along one antidiagonal.
type sweep struct {
	x, y, tape, end, stride, stride3, stride5 reg.Register
}

func newSweep() sweep {
	s := sweep{
		x: Load(Param("x").Base(), GP64()), y: Load(Param("y").Base(), GP64()),
		tape: Load(Param("tape").Base(), GP64()), end: Load(Param("tape").Len(), GP64()),
		stride: Load(Param("stride"), GP64()), stride3: GP64(), stride5: GP64(),
	}
	LEAQ(operand.Mem{Base: s.tape, Index: s.end, Scale: 4}, s.end)
	SHLQ(operand.U8(2), s.stride)
	LEAQ(operand.Mem{Base: s.stride, Index: s.stride, Scale: 2}, s.stride3)
	LEAQ(operand.Mem{Base: s.stride, Index: s.stride, Scale: 4}, s.stride5)
	return s
}

// plane addresses the current vector in a plane of a side.
func (s sweep) plane(side reg.Register, p int) operand.Mem {
	switch p {
	case 0:
		return operand.Mem{Base: side}
	case 3:
		return operand.Mem{Base: side, Index: s.stride3, Scale: 1}
	case 5:
		return operand.Mem{Base: side, Index: s.stride5, Scale: 1}
	}
	return operand.Mem{Base: side, Index: s.stride, Scale: uint8(p)}
}

func (s sweep) taped(k int) operand.Mem { return operand.Mem{Base: s.tape, Disp: k * vector} }

func (s sweep) loop(body func()) {
	Label("cells")
	body()
	ADDQ(operand.U8(vector), s.x)
	ADDQ(operand.U8(vector), s.y)
	ADDQ(operand.U32(4*vector), s.tape)
	CMPQ(s.tape, s.end)
	JB(operand.LabelRef("cells"))
	VZEROUPPER()
	RET()
}

func load(src operand.Op) reg.VecVirtual {
	v := YMM()
	VMOVUPS(src, v)
	return v
}

func product(a operand.Op, b reg.VecVirtual) reg.VecVirtual {
	v := YMM()
	VMULPS(a, b, v)
	return v
}

// gapWeights broadcasts the weights of the short and the long gaps.
func gapWeights() (open, extend [2]reg.VecVirtual) {
	base := Load(Param("gaps"), GP64())
	for c := range 2 {
		open[c], extend[c] = YMM(), YMM()
		VBROADCASTSS(operand.Mem{Base: base, Disp: 8 * c}, open[c])
		VBROADCASTSS(operand.Mem{Base: base, Disp: 8*c + 4}, extend[c])
	}
	return open, extend
}

func forward() {
	one := constant("one", 1)
	TEXT("forwardAVX2", NOSPLIT, "func(tape, x, y []float32, stride int, gaps *[2][2]float32, table []float32)")
	Pragma("noescape")
	s := newSweep()
	open, extend := gapWeights()
	table := Load(Param("table").Base(), GP64())
	s.loop(func() {
		index, mask, sum := load(s.plane(s.x, letter)), YMM(), YMM()
		VADDPS(s.plane(s.y, letter), index, index)
		VCVTPS2DQ(index, index)
		VPCMPEQD(index, index, mask)
		VXORPS(index, index, sum)
		VGATHERDPS(mask, operand.Mem{Base: table, Index: index, Scale: 4}, sum)
		VMULPS(product(s.plane(s.y, bias), load(s.plane(s.x, bias))), sum, sum)
		VMOVUPS(sum, s.taped(odds))

		left, up, per := load(s.plane(s.x, link)), load(s.plane(s.y, link)), load(one)
		VDIVPS(product(left, up), per, per)
		byLeft, byUp := product(up, per), product(left, per)
		VMOVUPS(byLeft, s.taped(perLeft))
		VMOVUPS(byUp, s.taped(perUp))
		opening := product(s.plane(s.y, flex), product(s.plane(s.x, flex), sum))
		sides := [2]struct {
			base reg.Register
			by   reg.VecVirtual
		}{{s.x, byUp}, {s.y, byLeft}}
		for c, p := range [2]int{short, long} {
			opened := product(open[c], opening)
			for _, side := range sides {
				gap := load(s.plane(side.base, p))
				VADDPS(gap, sum, sum)
				VFMADD213PS(opened, extend[c], gap)
				VMOVUPS(product(side.by, gap), s.plane(side.base, p))
			}
		}
		VMOVUPS(sum, s.taped(total))
		for _, side := range sides {
			VMOVUPS(product(side.by, sum), s.plane(side.base, link))
		}
	})
}

func backward() {
	negligible := constant("negligible", 0x1p-60)
	TEXT("backwardAVX2", NOSPLIT, "func(tape, x, y []float32, stride int, gaps *[2][2]float32, probs []float32, least float32, hits []byte)")
	Pragma("noescape")
	s := newSweep()
	open, extend := gapWeights()
	probs, hits := Load(Param("probs").Base(), GP64()), Load(Param("hits").Base(), GP64())
	least := YMM()
	VBROADCASTSS(Load(Param("least"), XMM()), least)
	s.loop(func() {
		next := load(operand.Mem{Base: probs})
		VMAXPS(negligible, next, next)
		VDIVPS(s.taped(total), next, next)
		opening := YMM()
		VXORPS(next, next, opening)
		for c, p := range [2]int{short, long} {
			for _, side := range [2]struct {
				base reg.Register
				by   int
			}{{s.x, perUp}, {s.y, perLeft}} {
				gap := product(s.taped(side.by), load(s.plane(side.base, p)))
				VFMADD231PS(gap, open[c], opening)
				VFMADD213PS(next, extend[c], gap)
				VMOVUPS(gap, s.plane(side.base, p))
			}
		}
		VFMADD231PS(opening, product(s.plane(s.y, flex), load(s.plane(s.x, flex))), next)
		prob := product(s.taped(odds), next)
		VMOVUPS(prob, operand.Mem{Base: probs})
		const atLeast = 0x1d
		VCMPPS(operand.U8(atLeast), least, prob, prob)
		mask := GP32()
		VMOVMSKPS(prob, mask)
		MOVB(mask.As8(), operand.Mem{Base: hits})
		ADDQ(operand.U8(vector), probs)
		INCQ(hits)
	})
}
