package em

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// classGroup, with a number, names the statistics of a substitution model of a
// mixture or of MixDom. They are absent if the models are held.
const classGroup = "class"

// classCounter adds up the substitution statistics of several models.
type classCounter struct {
	bridges []*ctmc.Bridge
	groups  []string
	size    int
}

func (c *classCounter) reset(substs []*ctmc.Model) {
	c.bridges, c.groups, c.size = c.bridges[:0], numberedGroups(classGroup, len(substs)), substs[0].Size()
	for _, m := range substs {
		c.bridges = append(c.bridges, ctmc.NewBridge(m))
	}
}

// add does nothing unless reset was called.
func (c *classCounter) add(to Tally, counts []tkf.Counts, t float64) error {
	for k, bridge := range c.bridges {
		floats.Add(to.Subst(c.groups[k], c.size).Start, counts[k].Unmatched)
		if err := bridge.Add(counts[k].Matches, t); err != nil {
			return err
		}
	}
	return nil
}

func (c *classCounter) flush(to Tally) {
	for k, bridge := range c.bridges {
		stats := to.Subst(c.groups[k], c.size)
		bridge.AddTo(&stats)
		bridge.Reset()
	}
}

func (p *mixedParts) fitsClasses() bool {
	return p.constraint.Exchange != FixedExchange || p.constraint.Freqs != FixedFreqs || p.constraint.ClassRates
}

// unitIsFree reports whether nothing sets the unit of time.
func (p *mixedParts) unitIsFree() bool {
	held := p.constraint.Exchange == FixedExchange || p.constraint.Exchange == CodonRatioExchange
	return !p.opt.FixTimes && (!held || p.constraint.ClassRates)
}

func (p *mixedParts) maximizeClasses(substs []*ctmc.Model, s Tally) ([]*ctmc.Model, error) {
	if !p.fitsClasses() {
		return substs, nil
	}
	var stats []ctmc.Stats
	for _, group := range numberedGroups(classGroup, len(substs)) {
		stats = append(stats, s.Subst(group, substs[0].Size()))
	}
	return MaximizeClasses(substs, stats, p.constraint, p.substPrior)
}

// conformClasses fits the models to what they themselves expect. That leaves
// alone those that obey the constraint, and ties what it ties. From any other
// start the first step of EM could go downhill.
func (p *mixedParts) conformClasses(substs []*ctmc.Model) ([]*ctmc.Model, error) {
	if !p.fitsClasses() {
		return substs, nil
	}
	var stats []ctmc.Stats
	for _, m := range substs {
		s := ctmc.Stats{Start: m.Freqs(), Dwell: m.Freqs(), Jumps: m.Rates()}
		for ij, rate := range s.Jumps {
			s.Jumps[ij] = m.Freq(ij/m.Size()) * max(rate, 0)
		}
		stats = append(stats, s)
	}
	return MaximizeClasses(substs, stats, p.constraint, SubstPrior{})
}

func (p *mixedParts) logClassesPrior(substs []*ctmc.Model) float64 {
	if !p.fitsClasses() {
		return 0
	}
	return p.substPrior.logDensityOfClasses(substs, p.constraint)
}

// logDensityOfClasses counts shared parameters once, as [MaximizeClasses] does.
func (p SubstPrior) logDensityOfClasses(substs []*ctmc.Model, c Constraint) (sum float64) {
	freqs, exchange := SubstPrior{Freqs: p.Freqs}, SubstPrior{Jumps: p.Jumps, Dwell: p.Dwell}
	share := 1.0
	if c.SharedExchange {
		share /= float64(len(substs))
	}
	for k, m := range substs {
		sum += share * exchange.logDensity(m)
		if blocks := c.FreqBlocks; k >= len(blocks) || slices.Index(blocks, blocks[k]) == k {
			sum += freqs.logDensity(m)
		}
	}
	return sum
}

func (p *mixedParts) appendClasses(x []float64, substs []*ctmc.Model) []float64 {
	if p.fitsClasses() {
		for _, m := range substs {
			x = appendMatrix(x, m)
		}
	}
	return x
}

// cutClasses sets substs from the front of x.
func (p *mixedParts) cutClasses(x []float64, substs []*ctmc.Model) (rest []float64, err error) {
	if p.fitsClasses() {
		for k, like := range substs {
			if substs[k], x, err = cutMatrix(x, like); err != nil {
				return nil, err
			}
		}
	}
	return x, nil
}

// normalizeClasses divides the rates of substs by their weighted mean, and
// returns that.
func normalizeClasses(substs []*ctmc.Model, weights []float64) (rate float64, err error) {
	for k, m := range substs {
		rate += weights[k] * m.MeanRate()
	}
	if rate == 0 {
		return 1, nil
	}
	for k, m := range substs {
		if substs[k], err = m.Scaled(1 / rate); err != nil {
			return 0, err
		}
	}
	return rate, nil
}

func stretchTimes(pairs []tkf.Pair, by float64) {
	for i := range pairs {
		pairs[i].Time *= by
	}
}
