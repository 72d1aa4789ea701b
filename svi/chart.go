package svi

import (
	"math"
	"slices"
)

// A Chart is one panel of a dashboard, for any plotting package to draw.
type Chart struct {
	Title, Unit string
	Lines       []Line
}

// A Line has a value for each of some iterations.
type Line struct {
	Name string
	X, Y []float64
}

// Charts arranges the diagnostics of a run in panels, the log-likelihood first.
// It leaves out those that say nothing under the run's method and model.
func Charts(history []Step) []Chart {
	var (
		score      = Chart{Title: "Log-likelihood", Unit: "nats per item"}
		parameters = Chart{Title: "Parameters", Unit: "log₂ of the ratio to the last value"}
		stepSize   = Chart{Title: "Step size", Unit: "log₁₀"}
		ess        = Chart{Title: "Effective sample size", Unit: "batches"}
		change     = Chart{Title: "Relative change of pseudocounts", Unit: "log₁₀"}
		hellinger  = Chart{Title: "Hellinger distance from the step before", Unit: "log₁₀"}
		entropy    = Chart{Title: "Entropy", Unit: "nats"}
		drift      = Chart{Title: "Matched drift from the start", Unit: "Hellinger distance"}
	)
	minibatches := slices.ContainsFunc(history, func(s Step) bool { return s.StepSize != 1 })
	for _, s := range history {
		score.add("training", s, s.LogLikelihood)
		score.add("held out", s, s.HeldOut)
		for i, p := range s.Parameters {
			parameters.add(p.Name, s, math.Log2(p.Value/history[len(history)-1].Parameters[i].Value))
		}
		if minibatches {
			stepSize.add("", s, math.Log10(s.StepSize))
			ess.add("overall", s, s.ESS)
		}
		for _, g := range s.Groups {
			change.add(g.Name, s, math.Log10(g.Change))
			if minibatches {
				ess.add(g.Name, s, g.ESS)
			}
		}
		for _, m := range s.Mixtures {
			hellinger.add(m.Name, s, math.Log10(m.Hellinger))
			entropy.add(m.Name, s, m.Entropy)
			drift.add(m.Name, s, m.Drift)
		}
	}
	others := []Chart{parameters, stepSize, ess, change, hellinger, entropy, drift}
	return append([]Chart{score}, slices.DeleteFunc(others, func(c Chart) bool { return c.Lines == nil })...)
}

func (c *Chart) add(name string, s Step, y float64) {
	if math.IsNaN(y) || math.IsInf(y, 0) {
		return
	}
	i := slices.IndexFunc(c.Lines, func(l Line) bool { return l.Name == name })
	if i < 0 {
		i, c.Lines = len(c.Lines), append(c.Lines, Line{Name: name})
	}
	c.Lines[i].X, c.Lines[i].Y = append(c.Lines[i].X, float64(s.Iteration)), append(c.Lines[i].Y, y)
}
