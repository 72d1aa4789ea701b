package mcmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"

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

func (r Result) quantiles(value quantity, unit float64) Quantiles {
	values := make([]float64, len(r.Draws))
	for i := range r.Draws {
		values[i] = value(&r.Draws[i])
	}
	return quantiles(values, unit)
}

// Height returns the quantiles of the TMRCA, or zeros if there are no draws.
func (r Result) Height(scale coalescent.Scale) Quantiles {
	return r.quantiles(func(d *Draw) float64 { return d.Genealogy.Height() }, scale.Years)
}

// Rate returns the quantiles of the substitutions per site per year, or zeros
// without a [Clock]. See [Result.TemporalSignal] before you take them for an estimate.
func (r Result) Rate() Quantiles { return r.quantiles(func(d *Draw) float64 { return d.Rate }, 1) }

// RootDate returns the quantiles of the root's date in decimal years, or zeros
// without a [Clock].
func (r Result) RootDate() Quantiles {
	if r.Clock == nil {
		return Quantiles{}
	}
	present := r.Clock.Present()
	return r.quantiles(func(d *Draw) float64 { return present - d.Genealogy.RootTime() }, 1)
}

// Growth returns the quantiles of the rate at which the population grows at time 0.
func (r Result) Growth(scale coalescent.Scale) Quantiles {
	return r.quantiles(func(d *Draw) float64 { return d.History(r.Prior).Epochs[0].Growth }, 1/scale.Years)
}

// Timed reports whether the times have a scale: the rate was given, or its 95%
// interval spans less than a factor of 20. Dates with too little signal only bound
// it from above.
func (r Result) Timed() bool {
	rate := r.Rate()
	return r.Clock == nil || rate.Upper < 20*rate.Lower
}

// TemporalSignal reports whether the rate is an estimate from the dates: the times
// have a scale, and its 95% interval is under half as wide, in logs, as the prior's.
func (r Result) TemporalSignal() bool {
	rate := r.Rate()
	return r.Clock != nil && r.Clock.Rate == 0 && r.Timed() && math.Log(rate.Upper/rate.Lower) < 1.96*r.Clock.RatePrior.SD
}

// History returns the population size through time, given the prior of the run.
func (d *Draw) History(prior coalescent.Prior) *coalescent.History {
	return coalescent.NewHistory(prior, d.Sizes, d.Others)
}

// A Point is the population size at one time before the present.
type Point struct {
	Time float64
	Size Quantiles
}

// Curve returns the size at evenly spaced times, at least two, from the present to
// the median age of the root. Under a Skyline, a draw whose root is younger than a
// time counts with its oldest size. Without draws it returns nil.
func (r Result) Curve(points int, scale coalescent.Scale) []Point {
	if len(r.Draws) == 0 {
		return nil
	}
	draws := r.spread(4000)
	end := r.quantiles(func(d *Draw) float64 { return d.Genealogy.RootTime() }, 1).Median
	curve := make([]Point, max(points, 2))
	time := func(p int) float64 { return end * float64(p) / float64(len(curve)-1) }
	sizes := make([][]float64, len(curve))
	for _, d := range draws {
		h := d.History(r.Prior)
		for p := range curve {
			interval := min(sort.SearchFloat64s(d.Genealogy.Times, time(p)), len(d.Genealogy.Times)-1)
			sizes[p] = append(sizes[p], min(max(h.Size(time(p), interval), coalescent.MinSize), coalescent.MaxSize))
		}
	}
	for p := range curve {
		curve[p] = Point{Time: time(p) * scale.Years, Size: quantiles(sizes[p], scale.Individuals)}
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

// SuggestCutoff returns the time up to which a Skygrid should reach: the median age
// of the root in a short run at a constant size, to two digits. That run has the
// clock of opt and a seed of its own, so the same data give the same grid.
func SuggestCutoff(ctx context.Context, data *coalescent.Phylogeny, opt Options) (float64, error) {
	pilot := Options{Groups: 1, Clock: opt.Clock, SizePrior: opt.SizePrior, Threads: opt.Threads, Chains: 2, Samples: 100, Thin: 4, MaxIter: 1000}
	res, err := Run(ctx, data, pilot)
	if err != nil {
		return 0, err
	}
	age := res.quantiles(func(d *Draw) float64 { return d.Genealogy.RootTime() }, 1).Median
	return strconv.ParseFloat(strconv.FormatFloat(age, 'g', 2, 64), 64)
}
