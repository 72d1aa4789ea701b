package mcmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/seq"
)

// A SizeModel says how the population size may change.
type SizeModel string

// The models of size. The zero value means Skyline.
const (
	Skyline     SizeModel = "skyline"     // at coalescences; see [coalescent.Skyline]
	Skygrid     SizeModel = "skygrid"     // at fixed times; see [coalescent.Skygrid]
	Constant    SizeModel = "constant"    // not at all
	Exponential SizeModel = "exponential" // see [coalescent.ExponentialGrowth]
)

// FitOptions tunes [Fit]. The zero value infers a Skyline for unrooted, undated
// sequences, with time in mutations per sequence and size as θ/2.
type FitOptions struct {
	// Options tune the run, in the units of [Run]. Groups also counts the cells of a
	// Skygrid. Clock must be nil, as it is made from Dates, and a Prior excludes Model.
	Options

	Filter coalescent.FilterOptions
	Mask   coalescent.MaskRule

	// Dates gives the date of each tip that Filter leaves, as [seq.DatesFromNames]
	// does. Unless all are the same, results are then in years and individuals, and
	// a Rate of 0 is estimated under RatePrior; see [Clock].
	Dates     func(names []string) ([]seq.Date, error)
	RatePrior LogNormal

	Rate       float64 // substitutions per site per year, for results in years and individuals
	Generation float64 // in years; 0 means 1
	Length     int     // the sites that were sequenced; see [coalescent.Sites.Length]

	Model     SizeModel
	FixedSize float64 // a known, constant size, in the unit of the results
	Cutoff    float64 // the time, likewise, at which a Skygrid's last cell begins; 0 means [SuggestCutoff]
}

// Fit infers trees and the history of population size from aligned haploid
// sequences of DNA, or of 0 and 1. It is [NewAnalysis] and then [Analysis.Run],
// which also serve for the variants of a VCF.
//
// If ctx ends first, Fit summarizes the draws so far, and returns ctx's error too.
func Fit(ctx context.Context, alignment seq.Alignment, opt FitOptions) (FitResult, error) {
	variants, err := alignment.Variants()
	if err != nil {
		return FitResult{}, err
	}
	a, err := NewAnalysis(ctx, variants, opt)
	if err != nil {
		return FitResult{}, err
	}
	return a.Run(ctx)
}

// An Analysis is data and a model that are ready to be sampled. Before it runs, a
// caller may report on the sites, rename the tips in Sites.Names, or hand Options
// and Scale to [NewWriter] and set Options.Draw.
type Analysis struct {
	Sites   *coalescent.Sites // filtered and masked; its Names are those of the tips
	Data    *coalescent.Phylogeny
	Options Options          // for [Run]
	Scale   coalescent.Scale // from the units of the draws to those of the results

	length float64 // behind a rate per site; 0 if the results are not in years
	clock  *Clock  // nil without dates; Options has it only if they vary
}

// NewAnalysis filters and masks the sites, dates the tips and builds the prior.
// ctx serves the short run that finds a Skygrid's cutoff. The error may wrap
// [*coalescent.MissingError], [ErrImproper] or [coalescent.ErrNoLength].
func NewAnalysis(ctx context.Context, variants seq.Variants, opt FitOptions) (a *Analysis, err error) {
	if err := opt.check(); err != nil {
		return nil, err
	}
	a = &Analysis{Options: opt.Options, Scale: coalescent.Scale{Years: 1, Individuals: 1}}
	if a.Sites, err = coalescent.Filter(variants, opt.Filter); err != nil {
		return nil, err
	}
	if _, err := a.Sites.Mask(opt.Mask); err != nil {
		return nil, err
	}
	if a.Data, err = a.Sites.Phylogeny(); err != nil {
		return nil, err
	}
	if a.Data.NumSites() == 0 && opt.FixedSize == 0 && len(opt.FixedSizes) == 0 && opt.SizePrior == (LogNormal{}) {
		return nil, fmt.Errorf("mcmc: %w (%v)", ErrImproper, a.Sites)
	}
	if err := a.setUnits(opt); err != nil {
		return nil, err
	}
	if err := a.setPrior(ctx, opt); err != nil {
		return nil, err
	}
	if _, err := a.Options.complete(a.Data); err != nil {
		return nil, err
	}
	return a, nil
}

func (o FitOptions) check() error {
	for _, value := range []float64{o.Rate, o.Generation, o.FixedSize, o.Cutoff} {
		if value != 0 && !(value > 1e-100 && value < 1e100) {
			return fmt.Errorf("mcmc: a rate, generation time, size or cutoff of %g is out of range", value)
		}
	}
	model := cmp.Or(o.Model, Skyline)
	switch {
	case o.Clock != nil:
		return errors.New("mcmc: the clock is made from Dates, Rate and RatePrior; for one of your own, use Run")
	case o.Prior != nil && model != Skyline:
		return fmt.Errorf("mcmc: a prior of your own excludes the model %q", model)
	case o.FixedSize > 0 && (len(o.FixedSizes) > 0 || model != Skyline && model != Constant):
		return errors.New("mcmc: a fixed size excludes other sizes, and a model of how it changes")
	case o.Cutoff > 0 && model != Skygrid, o.Groups > 0 && model != Skygrid && model != Skyline:
		return errors.New("mcmc: a cutoff is for the Skygrid, and groups for that and the Skyline")
	}
	return nil
}

// setUnits finds the clock and the scale. Dates that are all the same leave the
// sampler undated.
func (a *Analysis) setUnits(opt FitOptions) (err error) {
	if opt.Dates != nil {
		a.clock = &Clock{Rate: opt.Rate, RatePrior: opt.RatePrior}
		if a.clock.Dates, err = opt.Dates(a.Sites.Names); err != nil {
			return err
		}
		if len(a.clock.Dates) != len(a.Sites.Names) {
			return fmt.Errorf("mcmc: %d dates for %d tips", len(a.clock.Dates), len(a.Sites.Names))
		}
	}
	generation := cmp.Or(opt.Generation, 1)
	switch {
	case a.clock != nil && a.clock.Varies():
		a.Options.Clock, a.Scale.Individuals = a.clock, 1/generation
		a.clock.Sites, err = a.Sites.EffectiveLength(opt.Length)
	case opt.Rate > 0:
		a.Scale, err = a.Sites.Scale(opt.Rate, generation, opt.Length)
	case a.clock != nil && (opt.FixedSize > 0 || opt.Cutoff > 0):
		// They were meant as individuals and years.
		return errors.New("mcmc: all tips have the same date, so a fixed size or a cutoff needs a known rate")
	default:
		return nil
	}
	a.length = a.Sites.Length(opt.Length)
	return err
}

func (a *Analysis) setPrior(ctx context.Context, opt FitOptions) (err error) {
	o := &a.Options
	if opt.FixedSize > 0 {
		o.FixedSizes = []float64{opt.FixedSize / a.Scale.Individuals}
		return nil
	}
	switch opt.Model {
	case "", Skyline:
	case Constant:
		o.Groups = 1
	case Exponential:
		o.Prior = coalescent.ExponentialGrowth{}
	case Skygrid:
		cutoff := opt.Cutoff / a.Scale.Years
		if cutoff == 0 {
			if cutoff, err = SuggestCutoff(ctx, a.Data, *o); err != nil {
				return err
			}
		}
		o.Prior, err = coalescent.NewSkygrid(cmp.Or(o.Groups, coalescent.DefaultCells(a.Data.NumTips())), cutoff)
		o.Groups = 0
	default:
		return fmt.Errorf("mcmc: unknown model %q of the size", opt.Model)
	}
	return err
}
