package svi

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/em"
)

// Step holds the diagnostics of one step, after Holmes and Large, B.2.7. What
// was not measured at that step is NaN.
type Step struct {
	Iteration int // minibatches, or passes over the data, so far
	Visits    int // items handed to the E-step so far

	LogLikelihood float64 // per item of this step's batch
	HeldOut       float64 // log-likelihood per held-out item

	StepSize float64 // ρ; 1 if the step took all the data
	ESS      float64 // effective number of batches in the running average

	Groups     []GroupStep     // by name
	Parameters []ParameterStep // these two need an [em.Describer]
	Mixtures   []MixtureStep
}

// GroupStep describes one group of the running average of statistics.
type GroupStep struct {
	Name string
	// Count is the sum of its pseudocounts, scaled to all the data. The relative
	// variance of what they estimate goes as 1/Count.
	Count float64
	// ESS is the effective number of batches, each weighted by its count in the
	// group too. If a fraction ε of them feed it alike, it is ε times the whole.
	ESS float64
	// Change is ‖new − old‖₁/‖new‖₁ of its pseudocounts.
	Change float64
}

// ParameterStep describes one parameter.
type ParameterStep struct {
	Name  string
	Value float64 // at this iterate, not averaged
	// Noise is the standard error that the minibatches leave in the averaged
	// value, by the delta method. For that of the data, see [StandardErrors].
	Noise float64
}

// MixtureStep describes the weights of a mixture, or a table of distributions.
type MixtureStep struct {
	Name      string
	Entropy   float64 // in nats; for a table, the mean over its rows
	Hellinger float64 // from the step before; for a table, the largest
	// Drift is the [MatchedDistance] of the components, or the rows, from those
	// at the start.
	Drift float64
}

// Columns returns the step as a row of a table, with the name of each column.
func (s Step) Columns() (names []string, values []float64) {
	add := func(name string, value float64) { names, values = append(names, name), append(values, value) }
	add("step", float64(s.Iteration))
	add("visits", float64(s.Visits))
	add("log_likelihood", s.LogLikelihood)
	add("held_out", s.HeldOut)
	add("step_size", s.StepSize)
	add("ess", s.ESS)
	for _, p := range s.Parameters {
		add(p.Name, p.Value)
		add(p.Name+".noise", p.Noise)
	}
	for _, g := range s.Groups {
		add(g.Name+".count", g.Count)
		add(g.Name+".ess", g.ESS)
		add(g.Name+".change", g.Change)
	}
	for _, m := range s.Mixtures {
		add(m.Name+".entropy", m.Entropy)
		add(m.Name+".hellinger", m.Hellinger)
		add(m.Name+".drift", m.Drift)
	}
	return names, values
}

// observe describes a model and its statistics per item, beside the last ones.
func (t *trainer[M, D]) observe(m M, stats em.Tally, items float64) (s Step) {
	totals := map[string][]float64{}
	for _, name := range slices.Sorted(maps.Keys(stats)) {
		now, before := stats.Total(name), t.Totals[name]
		size := floats.Norm(now, 1)
		g := GroupStep{Name: name, Count: size * items, ESS: 1}
		switch {
		case t.Steps == 0:
			g.Change = math.NaN()
		case size > 0 && len(before) == len(now):
			g.Change = floats.Distance(now, before, 1) / size
		case size > 0:
			g.Change = 1
		}
		s.Groups, totals[name] = append(s.Groups, g), now
	}

	d := t.describe(m)
	for _, p := range d.Parameters {
		s.Parameters = append(s.Parameters, ParameterStep{Name: p.Name, Value: p.Value, Noise: math.NaN()})
	}
	for i, c := range d.Mixtures {
		drift, _ := MatchedDistance(c.Profiles, t.start.Mixtures[i].Profiles)
		s.Mixtures = append(s.Mixtures, MixtureStep{
			Name: c.Name, Entropy: stat.Entropy(c.Weights), Hellinger: Hellinger(c.Weights, t.Described.Mixtures[i].Weights), Drift: drift,
		})
	}
	for i, table := range d.Distributions {
		step := MixtureStep{Name: table.Name}
		step.Drift, _ = MatchedDistance(table.Rows, t.start.Distributions[i].Rows)
		for k, row := range table.Rows {
			step.Entropy += stat.Entropy(row) / float64(len(table.Rows))
			step.Hellinger = max(step.Hellinger, Hellinger(row, t.Described.Distributions[i].Rows[k]))
		}
		s.Mixtures = append(s.Mixtures, step)
	}
	t.Totals, t.Described = totals, d
	return s
}

const maxHistory = 500

// record counts a step, and thins the history as it grows.
func (s *state) record(step Step) {
	s.Stride = max(s.Stride, 1)
	if s.Steps%s.Stride == 0 {
		if len(s.Kept) == maxHistory {
			for i := range maxHistory / 2 {
				s.Kept[i] = s.Kept[2*i]
			}
			s.Kept, s.Stride = s.Kept[:maxHistory/2], 2*s.Stride
		}
		s.Kept = append(s.Kept, step)
	}
	s.Last = step
	s.Steps++
}

func (s *state) history() []Step {
	if s.Steps > 0 && (s.Steps-1)%s.Stride != 0 {
		return append(s.Kept, s.Last)
	}
	return s.Kept
}

type description em.Description

func (p Problem[M, D]) describe(m M) description {
	if d, ok := p.Learner.(em.Describer[M]); ok {
		return description(d.Describe(m))
	}
	return description{}
}

func (d description) values() []float64 {
	values := make([]float64, len(d.Parameters))
	for i, p := range d.Parameters {
		values[i] = p.Value
	}
	return values
}

// A component is empty below this weight, or this many draws in all the data,
// which a prior alone may supply. It has collapsed onto another whose profile
// is within this Hellinger distance.
const (
	emptyWeight       = 1e-3
	emptyDraws        = 2
	collapsedDistance = 1e-3
)

func (d description) warnings(items int) (warnings []string) {
	for _, c := range d.Mixtures {
		least := emptyWeight
		if draws := c.Draws * float64(items); draws > 0 {
			least = max(least, emptyDraws/draws)
		}
		for i, weight := range c.Weights {
			if weight < least {
				warnings = append(warnings, fmt.Sprintf("%s %d is empty: with a weight of %.2g, hardly any of the data fall to it", c.Name, i+1, weight))
				continue
			}
			for j := range i {
				if c.Weights[j] >= least && Hellinger(c.Profiles[i], c.Profiles[j]) < collapsedDistance {
					warnings = append(warnings, fmt.Sprintf("%s %d has collapsed onto %s %d", c.Name, i+1, c.Name, j+1))
					break
				}
			}
		}
	}
	return warnings
}
