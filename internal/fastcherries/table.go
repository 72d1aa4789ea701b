package fastcherries

import (
	"math"
	"slices"
	"sync"

	"github.com/ramus-phylo/ramus/internal/prune"
)

// MaxRates is the most rate classes that a [Table] may have.
const MaxRates = 64

// A Table holds what a reversible model does over every time of a grid, in each
// of some rate classes. It is filled on first use, and safe to share.
type Table struct {
	Model
	Rates []float64

	// logProbs is ½·(ln P_ab + ln P_ba), by time, then by code, then by rate.
	// Code 0 stands for missing data, and scores 0.
	logProbs func() [][]float32
	steps    func() []step // by time, then by rate
}

// Model is a substitution model with a grid of times.
type Model struct {
	States     int
	Freqs      []float64
	Transition func(dst []float64, t float64) []float64 // P(t), by rows
	Times      []float64                                // ascending
}

// tiny stands in for a probability of 0, so that every sum stays a number.
const tiny = 1e-50

// NewTable returns the table of a model for the given rates.
func NewTable(m Model, rates []float64) *Table {
	t := &Table{Model: m, Rates: rates}
	t.logProbs, t.steps = sync.OnceValue(t.makeLogProbs), sync.OnceValue(t.makeSteps)
	return t
}

// GeometricRates returns the published classes: k rates from 1/k to k.
func GeometricRates(k int) []float64 {
	rates := make([]float64, k)
	for i := range rates {
		rates[i] = math.Pow(float64(k), 2*float64(i)/float64(max(k-1, 1))-1)
	}
	return rates
}

func (t *Table) makeLogProbs() (byTime [][]float32) {
	n, classes := t.States, len(t.Rates)
	p := make([]float64, n*n)
	for _, time := range t.Times {
		scores := make([]float32, (1+n*(n+1)/2)*classes)
		for k, rate := range t.Rates {
			t.Transition(p, rate*time)
			for a := range n {
				for b := range a + 1 {
					scores[code(a, b)*classes+k] = float32(math.Log(max(p[a*n+b]*p[b*n+a], tiny*tiny)) / 2)
				}
			}
		}
		byTime = append(byTime, scores)
	}
	return byTime
}

// A step is the transition matrix of one time and rate.
type step struct {
	forward []float64
	// transposed is padded for package prune. Its row after the last state is
	// all ones, for missing data; the padding of a table is 0, and cancels it.
	transposed []float64
}

func (t *Table) makeSteps() (steps []step) {
	n, stride := t.States, prune.Pad(t.States)
	for _, time := range t.Times {
		for _, rate := range t.Rates {
			s := step{t.Transition(nil, rate*time), make([]float64, (stride+1)*stride)}
			for ab, p := range s.forward {
				a, b := ab/n, ab%n
				s.forward[ab] = max(p, tiny)
				s.transposed[b*stride+a], s.transposed[n*stride+a] = s.forward[ab], 1
			}
			steps = append(steps, s)
		}
	}
	return steps
}

func code(a, b int) int {
	hi := max(a, b)
	return 1 + hi*(hi+1)>>1 + min(a, b)
}

// Nearest returns the index of the grid point nearest to x in ratio. Beyond the
// grid it is that of the nearer end, and inside is false.
func Nearest(grid []float64, x float64) (i int, inside bool) {
	i, found := slices.BinarySearch(grid, x)
	switch {
	case found:
		return i, true
	case i == 0 || i == len(grid):
		return max(i-1, 0), false
	case x*x < grid[i-1]*grid[i]:
		return i - 1, true
	}
	return i, true
}
