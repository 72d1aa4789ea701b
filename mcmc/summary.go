package mcmc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/tree"
)

// Quantiles are the median of a quantity and its central 95% credible interval.
type Quantiles struct{ Lower, Median, Upper float64 }

// quantiles sorts values, and multiplies the results by unit.
func quantiles(values []float64, unit float64) Quantiles {
	if len(values) == 0 {
		return Quantiles{}
	}
	slices.Sort(values)
	at := func(p float64) float64 { return unit * stat.Quantile(p, stat.Empirical, values, nil) }
	return Quantiles{at(0.025), at(0.5), at(0.975)}
}

// Height returns the quantiles of the TMRCA, or zeros if there are no draws.
func (r Result) Height(scale coalescent.Scale) Quantiles {
	heights := make([]float64, len(r.Draws))
	for i, d := range r.Draws {
		heights[i] = d.Genealogy.Height()
	}
	return quantiles(heights, scale.Years)
}

// A Point is the population size at one time before the present.
type Point struct {
	Time float64
	Size Quantiles
}

// Curve returns the Skyline plot at evenly spaced times, at least two, from the
// present to the median TMRCA. A draw whose root is younger than a time counts
// with its oldest size. Without draws it returns nil.
func (r Result) Curve(points int, scale coalescent.Scale) []Point {
	if len(r.Draws) == 0 {
		return nil
	}
	draws := r.spread(4000)
	end := r.Height(coalescent.Scale{Years: 1}).Median
	curve := make([]Point, max(points, 2))
	group, sizes := make([]int, len(draws)), make([]float64, len(draws))
	for p := range curve {
		t := end * float64(p) / float64(len(curve)-1)
		for i, d := range draws {
			for ; group[i] < len(d.Sizes)-1; group[i]++ {
				if _, hi := r.Groups.Group(group[i]); t <= d.Genealogy.Times[hi-1] {
					break
				}
			}
			sizes[i] = d.Sizes[group[i]]
		}
		curve[p] = Point{Time: t * scale.Years, Size: quantiles(sizes, scale.Individuals)}
	}
	return curve
}

// spread returns up to most draws, in evenly spaced rows of all chains.
func (r Result) spread(most int) []Draw {
	rows := slices.Collect(slices.Chunk(r.Draws, r.Chains))
	count := min(len(rows), most/r.Chains)
	var draws []Draw
	for i := range count {
		draws = append(draws, rows[i*len(rows)/count]...)
	}
	return draws
}

// MCC returns the maximum clade credibility tree of up to 2,000 evenly spaced
// draws, with the annotations of [tree.MaxCladeCredibility].
func (r Result) MCC(ctx context.Context, names []string, scale coalescent.Scale) (*tree.Tree, error) {
	if len(r.Draws) == 0 {
		return nil, errors.New("mcmc: there are no draws to summarize")
	}
	if tips := r.Draws[0].Genealogy.NumTips(); len(names) != tips {
		return nil, fmt.Errorf("mcmc: %d names for %d tips", len(names), tips)
	}
	draws := r.spread(2000)
	trees := func(yield func(*tree.Tree, error) bool) {
		for _, d := range draws {
			if !yield(d.Genealogy.Tree(names, scale.Years), nil) {
				return
			}
		}
	}
	mcc, err := tree.MaxCladeCredibility(ctx, trees, tree.MCCOptions{})
	return mcc.Tree, err
}

// String says in a few words how far the run is.
func (s Step) String() string {
	switch {
	case s.BurningIn:
		return fmt.Sprintf("burning in, cycle %d", s.Iteration)
	case s.ESS == 0:
		return fmt.Sprintf("cycle %d", s.Iteration)
	}
	return fmt.Sprintf("cycle %d, least ESS %.0f, R-hat %.3f", s.Iteration, s.ESS, s.RHat)
}

// String reports on the run in three lines: its model, length and convergence.
func (r Result) String() string {
	if r.Groups == nil {
		return "No run was made."
	}
	_, intervals := r.Groups.Group(r.Groups.NumGroups() - 1)
	model := fmt.Sprintf("a Skyline with %d groups of the %d intervals", r.Groups.NumGroups(), intervals)
	switch {
	case r.Fixed:
		model = "fixed"
	case r.Groups.NumGroups() == 1:
		model = "one unknown constant (1 group)"
	case r.Groups.NumGroups() == intervals:
		model = fmt.Sprintf("a Skyline with one size for each interval (%d groups)", intervals)
	}
	if r.Samples == 0 {
		return fmt.Sprintf("Population size: %s.\nNOT CONVERGED: no draw was kept in %d cycles.", model, r.Iterations)
	}
	verdict := "Converged"
	if !r.Converged {
		verdict = "NOT CONVERGED, so do not rely on the results"
	}
	limit := ""
	if r.MaxIter > 0 {
		limit = fmt.Sprintf(" (limit %d)", r.MaxIter)
	}
	return fmt.Sprintf("Population size: %s.\nRun: %d × %d cycles%s, of which %d burn-in; %d draws, thinned by %d.\n"+
		"%s: least ESS %.0f (wanted: %d), greatest R-hat %.4f (wanted: below %g).",
		model, r.Chains, r.Iterations, limit, r.BurnIn, r.Samples, r.Thin, verdict, r.ESS, MinESS, r.RHat, MaxRHat)
}
