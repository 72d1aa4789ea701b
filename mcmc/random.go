package mcmc

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// A source is the SplitMix64 generator (Steele, Lea and Flood 2014). The inner
// loops spend a few nanoseconds on a proposal, so they need one that inlines.
type source uint64

// newSource returns the generator of one chain. Streams start at unrelated
// places of the one cycle of length 2⁶⁴.
func newSource(seed uint64, stream int) *source {
	s := source(seed)
	s = source(s.Uint64() + uint64(stream))
	s = source(s.Uint64())
	return &s
}

// Uint64 implements [rand.Source].
func (s *source) Uint64() uint64 {
	*s += 0x9e3779b97f4a7c15
	z := uint64(*s)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (s *source) uniform() float64 { return fraction(s.Uint64()) }

// symmetric is uniform between −1 and 1.
func (s *source) symmetric() float64 { return 2*s.uniform() - 1 }

// multiplier returns f or 1/f at even odds, with f uniform between lo and hi.
func (s *source) multiplier(lo, hi float64) float64 {
	word := s.Uint64()
	f := lo + (hi-lo)*fraction(word)
	return [2]float64{f, 1 / f}[word&1]
}

func (s *source) intN(n int) int {
	i, _ := pick(s.Uint64(), int32(n))
	return int(i)
}

func (s *source) rand() *rand.Rand { return rand.New(s) }

// accept makes the Metropolis-Hastings decision. Odds of NaN are refused.
func (s *source) accept(o odds) bool {
	// Most decisions follow from 1 − c ≤ exp(−c), and exp(c) ≥ a cubic in c.
	u, c := s.uniform(), o.cost
	if u < o.factor*(1-c) {
		return true
	}
	return u*(1+c*(1+c*(0.5+c*(1.0/6)))) < o.factor && u < o.factor*math.Exp(-c)
}

// fraction maps a random word to [0, 1).
func fraction(word uint64) float64 { return float64(int64(word>>11)) / (1 << 53) }

// pick maps a random word to [0, n). What is left of it serves for another draw.
func pick(word uint64, n int32) (i int32, rest uint64) {
	hi, lo := bits.Mul64(word, uint64(n))
	return int32(hi), lo
}

// odds is a Metropolis-Hastings ratio, held as factor × exp(−cost) so that a long
// product needs neither a logarithm for each term nor overflows.
type odds struct{ factor, cost float64 }

// times multiplies the odds by x^m.
func (o odds) times(x float64, m int32) odds {
	if f := o.factor * power(x, m); moderate(f) {
		return odds{f, o.cost}
	}
	return odds{1, o.cost - math.Log(o.factor) - float64(m)*math.Log(x)}
}

func moderate(factor float64) bool { return factor > 1e-100 && factor < 1e100 }

// power returns x^m for m ≥ 0, and 1 at m = 0 even if x is NaN. It takes the
// digits of m in base 4 from a table, since a branch on m is hard to predict.
func power(x float64, m int32) float64 {
	for y := 1.0; ; {
		square := x * x
		y *= [4]float64{1, x, square, square * x}[m&3]
		if m >>= 2; m == 0 {
			return y
		}
		x = square * square
	}
}

// below reports whether u is below a plain product of powers, and refuses one
// that has overflowed, as its inverse would have underflowed.
func below(u, product float64) bool { return u < product && product <= math.MaxFloat64 }
