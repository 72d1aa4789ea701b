package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/mcmc"
	"github.com/ramus-phylo/ramus/seq"
)

// setUnits reads the dates, and finds the scale from the sampler's units to those
// of the results. Dates that are all the same leave the sampler undated.
func (o *options) setUnits(r *cli.Run, sites *coalescent.Sites) (err error) {
	switch o.dates {
	case "":
	case "names":
		o.clock.Dates, err = seq.DatesFromNames(sites.Names)
	default:
		o.clock.Dates, err = cli.Read(r, o.dates, func(in io.Reader) ([]seq.Date, error) { return seq.ReadDates(in, o.dates, sites.Names) })
	}
	if err != nil {
		return err
	}
	switch o.scale = (coalescent.Scale{Years: 1, Individuals: 1}); {
	case o.clock.Varies():
		o.chain.Clock, o.scale.Individuals = &o.clock, 1/o.generation
		o.clock.Sites, err = sites.EffectiveLength(o.length)
	case o.given("rate"):
		o.scale, err = sites.Scale(o.clock.Rate, o.generation, o.length)
	case o.dates != "" && o.given("fixed-size"):
		return errors.New("all tips have the same date, so --fixed-size needs --rate")
	case o.dates != "":
		r.Printf("NO TEMPORAL SIGNAL: all tips have the same date, so no rate can be estimated. For years, give --rate.\n")
	}
	if errors.Is(err, coalescent.ErrNoLength) {
		return fmt.Errorf("%w: give --length", err)
	}
	return err
}

func (o *options) setPrior(ctx context.Context, data *coalescent.Phylogeny) (err error) {
	opt := &o.chain
	switch {
	case o.given("fixed-size"):
		opt.FixedSizes = []float64{o.fixedSize / o.scale.Individuals}
	case *o.prior == "constant":
		opt.Groups = 1
	case *o.prior == "exponential":
		opt.Prior = coalescent.ExponentialGrowth{}
	case *o.prior == "skygrid":
		cutoff := o.cutoff / o.scale.Years
		if cutoff == 0 {
			if cutoff, err = mcmc.SuggestCutoff(ctx, data, *opt); err != nil {
				return err
			}
		}
		opt.Prior, err = coalescent.NewSkygrid(cmp.Or(opt.Groups, coalescent.DefaultCells(data.NumTips())), cutoff)
		opt.Groups = 0
	}
	return err
}
