package em

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/seq"
)

const (
	minSubstFreq     = 1e-10
	minSubstExchange = 1e-12 // relative to the average
	substSweepTol    = 1e-12 // relative change of any parameter
	// Every sweep raises the objective, so stopping at this limit is still EM.
	maxSubstSweeps = 1000
)

// substSolver maximizes, summed over classes,
//
//	Σ arrivals_i·ln π_i + Σ (jumps_ij·ln S_ij - S_ij·(dwell_i·π_j + dwell_j·π_i))
//
// over i < j, by alternating two steps. Every rule for S is a list of groups of
// exchangeabilities that may be multiplied by a common factor, and the best
// factor is the group's jumps over its expected jumps. Every rule for π acts on
// the pooled statistics of a block of classes.
type substSolver struct {
	current  []*ctmc.Model
	alphabet *seq.Alphabet
	rule     FreqRule
	blocks   []*freqBlock
	cells    [][]*exchangeCell // by class
	groups   [][]*exchangeCell
}

// freqBlock is the frequencies that some classes share.
type freqBlock struct {
	freqs    []float64
	arrivals []float64 // starts in a state, jumps into it, and pseudocounts
	cost     []float64 // the coefficient of -π_i in the objective
	classes  []int
}

// exchangeCell is one positive exchangeability of one class.
type exchangeCell struct {
	value          float64
	pair, i, j     int
	jumps          float64 // in both directions, with pseudocounts
	dwellI, dwellJ float64
	priorDwell     float64
	block          *freqBlock
}

// exposure is the coefficient of -value in the objective.
func (c *exchangeCell) exposure() float64 {
	return c.dwellI*c.block.freqs[c.j] + c.dwellJ*c.block.freqs[c.i] + c.priorDwell
}

func newSubstSolver(current []*ctmc.Model, stats []ctmc.Stats, c Constraint, prior SubstPrior) *substSolver {
	s := &substSolver{current: current, alphabet: current[0].Alphabet(), rule: c.Freqs}
	priorShare := 1.0
	if c.SharedExchange {
		priorShare /= float64(len(current))
	}
	n, jumps := s.alphabet.Size(), make([][]float64, len(current))
	for k := range jumps {
		jumps[k] = pairJumps(stats[k])
		if prior.Jumps != nil {
			floats.AddScaled(jumps[k], priorShare, prior.Jumps)
		}
	}
	factors := c.factors(s.alphabet)
	for k, exchange := range c.startExchange(current, jumps, factors) {
		block := s.blockOf(k, c, prior)
		floats.Add(block.arrivals, stats[k].Start)
		var cells []*exchangeCell
		pair := 0
		for i := range n {
			for j := i + 1; j < n; j, pair = j+1, pair+1 {
				if exchange[pair] == 0 {
					continue
				}
				block.arrivals[i] += stats[k].Jumps[j*n+i]
				block.arrivals[j] += stats[k].Jumps[i*n+j]
				cells = append(cells, &exchangeCell{
					value: exchange[pair], pair: pair, i: i, j: j, jumps: jumps[k][pair],
					dwellI: stats[k].Dwell[i], dwellJ: stats[k].Dwell[j],
					priorDwell: priorShare * prior.Dwell, block: block,
				})
			}
		}
		s.cells = append(s.cells, cells)
	}

	sharing := s.cells
	if c.SharedExchange {
		sharing = [][]*exchangeCell{slices.Concat(s.cells...)}
	}
	for _, cells := range sharing {
		for _, labels := range factors {
			s.addGroups(cells, labels)
		}
	}
	if c.ClassRates {
		s.groups = append(s.groups, s.cells...)
	}
	return s
}

// pairJumps adds up the jumps in both directions for each pair of states.
func pairJumps(s ctmc.Stats) []float64 {
	n := len(s.Start)
	jumps := make([]float64, 0, n*(n-1)/2)
	for i := range n {
		for j := i + 1; j < n; j++ {
			jumps = append(jumps, s.Jumps[i*n+j]+s.Jumps[j*n+i])
		}
	}
	return jumps
}

// blockOf puts class k in its block, which it makes if k is the first member.
func (s *substSolver) blockOf(k int, c Constraint, prior SubstPrior) *freqBlock {
	if c.FreqBlocks != nil && c.Freqs != FixedFreqs {
		for _, b := range s.blocks {
			if c.FreqBlocks[b.classes[0]] == c.FreqBlocks[k] {
				b.classes = append(b.classes, k)
				return b
			}
		}
	}
	n := s.alphabet.Size()
	b := &freqBlock{freqs: s.current[k].Freqs(), arrivals: make([]float64, n), cost: make([]float64, n), classes: []int{k}}
	copy(b.arrivals, prior.Freqs)
	s.blocks = append(s.blocks, b)
	return b
}

func (s *substSolver) addGroups(cells []*exchangeCell, labels []int) {
	byLabel := make([][]*exchangeCell, slices.Max(labels)+1)
	for _, cell := range cells {
		if label := labels[cell.pair]; label != heldPair {
			byLabel[label] = append(byLabel[label], cell)
		}
	}
	s.groups = append(s.groups, byLabel...)
}

func (s *substSolver) solve() ([]*ctmc.Model, error) {
	var jumps, exposure float64
	for _, cell := range slices.Concat(s.cells...) {
		jumps += cell.jumps
		exposure += cell.exposure()
	}
	if jumps == 0 {
		return slices.Clone(s.current), nil
	}
	if s.rule == F1x4Freqs || s.rule == F3x4Freqs {
		for _, b := range s.blocks {
			b.startProduct()
		}
	}
	floor := minSubstExchange * jumps / exposure
	for range maxSubstSweeps {
		if max(s.stepExchange(floor), s.stepFreqs()) < substSweepTol {
			break
		}
	}
	return s.models()
}

// stepExchange returns the largest relative change that it made.
func (s *substSolver) stepExchange(floor float64) (change float64) {
	for _, group := range s.groups {
		var jumps, expected, largest float64
		for _, cell := range group {
			jumps += cell.jumps
			expected += cell.value * cell.exposure()
			largest = max(largest, cell.value)
		}
		factor := max(jumps/expected, min(1, floor/largest))
		if expected == 0 || math.IsInf(factor, 1) {
			continue
		}
		for _, cell := range group {
			cell.value *= factor
		}
		change = max(change, math.Abs(factor-1))
	}
	return change
}

// stepFreqs returns the largest relative change that it made.
func (s *substSolver) stepFreqs() (change float64) {
	if s.rule == FixedFreqs {
		return 0
	}
	old := make([]float64, s.alphabet.Size())
	for _, b := range s.blocks {
		if floats.Sum(b.arrivals) == 0 {
			continue
		}
		clear(b.cost)
		for _, k := range b.classes {
			for _, cell := range s.cells[k] {
				b.cost[cell.i] += cell.value * cell.dwellJ
				b.cost[cell.j] += cell.value * cell.dwellI
			}
		}
		copy(old, b.freqs)
		if s.rule == FreeFreqs {
			b.maximize()
		} else {
			b.raiseProduct(s.alphabet, s.rule)
		}
		for i, f := range b.freqs {
			if f > 0 {
				change = max(change, math.Abs(f-old[i])/max(f, minSubstFreq))
			}
		}
	}
	return change
}

func (s *substSolver) models() ([]*ctmc.Model, error) {
	n := s.alphabet.Size()
	models := make([]*ctmc.Model, len(s.current))
	for _, b := range s.blocks {
		if s.rule == F1x4Freqs || s.rule == F3x4Freqs {
			b.applyFloor()
		}
		for _, k := range b.classes {
			exchange := make([]float64, n*(n-1)/2)
			for _, cell := range s.cells[k] {
				exchange[cell.pair] = cell.value
			}
			var err error
			if models[k], err = s.current[k].With(exchange, b.freqs); err != nil {
				return nil, fmt.Errorf("em: the substitution statistics give no valid model: %w", errtext.Bare(err))
			}
		}
	}
	return models, nil
}
