// Skyline infers genealogies and the history of population size from haploid
// sequences of low diversity, under the infinite-sites coalescent.
//
//	go run ./examples/skyline --demo
package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/mcmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
	"github.com/spf13/pflag"
)

//go:embed demo.fa.gz
var demo embed.FS

var program = cli.Program{
	Name: "skyline",
	About: `Posterior trees and a Skyline plot from haploid sequences of low diversity.
FILE is an alignment of DNA or of 0 and 1, a haploid VCF, or ms output.`,
	Example: `skyline --rate 1.3e-8 --generation 25 mtdna.fasta
skyline --dates metadata.tsv --prior skygrid outbreak.fasta
skyline --keep finns.txt --region 576-16024 chrMT.vcf.gz`,
	Inputs:  "FILE",
	Outputs: []string{"trace.log", "trees.nex", "mcc.nex", "skyline.tsv", "skyline.svg", "masked.tsv", "dropped.tsv", "names.tsv"},
	Demo:    []string{"--rate", "1e-7", "demo.fa.gz"}, DemoFiles: demo,
	Sequences: true, Resumable: true,
	Setup: func(flags *pflag.FlagSet) cli.Job {
		o := &options{given: flags.Changed}
		flags.StringVar(&o.Filter.Root, "root", "", "take the sequence `NAME` as the ancestor of the others")
		flags.BoolVar(&o.unrooted, "unrooted", false, "do not take the 0 of ms output as ancestral")
		flags.StringVar(&o.keep, "keep", "", "use only the samples listed in `FILE`, one a line")
		flags.StringVar(&o.region, "region", "", "use only the sites in `REGION`, such as 576-16024 or MT:576-16024")
		flags.IntVar(&o.read.Replicate, "replicate", 0, "use replicate `K` of several in ms output")
		flags.IntVar(&o.Filter.DropWorst, "drop-worst", 0, "leave out the `K` sequences with the most gaps and unknown bases")
		o.mask = cli.Choice(flags, "mask", "keep the most compatible sites, or mask by the paper's rule", "max", "greedy")
		flags.StringVar(&o.dates, "dates", "", "date the tips from the table `FILE`, or with \"names\" from the ends of their names")
		flags.Float64Var(&o.Rate, "rate", 0, "`R` substitutions per site per year, for results in years and individuals (default with --dates: estimated)")
		flags.Float64Var(&o.RatePrior.Median, "rate-median", 1e-5, "the median `R` of the log-normal prior on an estimated rate")
		flags.Float64Var(&o.RatePrior.SD, "rate-sd", 5, "the standard deviation `SD` of its log")
		flags.Float64Var(&o.Generation, "generation", 1, "`G` years a generation")
		flags.IntVar(&o.Length, "length", 0, "`L` sites were sequenced (default: the complete columns, or the VCF's contig)")
		flags.Float64Var(&o.FixedSize, "fixed-size", 0, "fix the population size at `N`: individuals with --rate, else theta/2")
		o.prior = cli.Choice(flags, "prior", "the `NAME` of the prior on the size", "skyline", "skygrid", "constant", "exponential")
		flags.IntVar(&o.Groups, "groups", 0, "infer `K` sizes (default: one an interval; 100 above 500 tips; 10 with --dates; 5 to 50 in a skygrid)")
		flags.Float64Var(&o.Cutoff, "cutoff", 0, "the skygrid's last cell begins at time `T` (default: the root's age in a short run)")
		o.sampler = cli.Choice(flags, "sampler", "how to sample", "fast", "paper", "smc")
		flags.IntVar(&o.Samples, "samples", 0, "keep `K` draws in all (default: go on until converged)")
		flags.IntVar(&o.Chains, "chains", 4, "run `C` chains")
		flags.IntVar(&o.Thin, "thin", 0, "keep a draw every `CYCLES` (default: chosen in the burn-in)")
		flags.IntVar(&o.MaxIter, "max-cycles", 0, "give up converging after `N` cycles a chain (default: 1000000; smc: 20000)")
		flags.BoolVar(&o.plainNames, "plain-names", false, "put names that any program reads in the trees, and list them in names.tsv")
		return o.run
	},
}

func main() { program.Main() }

type options struct {
	mcmc.FitOptions
	given                func(flag string) bool
	read                 seq.VariantOptions
	keep, region, dates  string
	mask, prior, sampler *string
	unrooted, plainNames bool
}

func (o *options) run(ctx context.Context, r *cli.Run) error {
	if err := o.check(); err != nil {
		return err
	}
	o.Mask, o.Model, o.Sampler = coalescent.MaskRule(*o.mask), mcmc.SizeModel(*o.prior), mcmc.Sampler(*o.sampler)
	o.Seed, o.Threads, o.Resume, o.Checkpoint = r.Seed, r.Threads, r.Resumed(), r.Checkpoint
	o.Progress = func(s mcmc.Step) { r.Progress(s.Samples, o.Samples, "%v, draws kept", s) }
	if o.dates == "names" {
		o.Dates = seq.DatesFromNames
	} else if o.dates != "" {
		o.Dates = func(names []string) ([]seq.Date, error) {
			return cli.Read(r, o.dates, func(in io.Reader) ([]seq.Date, error) { return seq.ReadDates(in, o.dates, names) })
		}
	}
	variants, err := o.readVariants(r)
	if err != nil {
		return err
	}
	a, err := mcmc.NewAnalysis(ctx, variants, o.FitOptions)
	noSite := errors.Is(err, mcmc.ErrImproper) || errors.As(err, new(*coalescent.MissingError))
	if drop, complete := coalescent.SuggestDrop(variants, o.Filter.Root); drop > o.Filter.DropWorst && (noSite || err == nil && 2*a.Sites.Complete < complete) {
		r.Notef("Missing calls cost columns. With --drop-worst %d, %d would be complete.", drop, complete)
	}
	switch {
	case errors.Is(err, mcmc.ErrImproper):
		return fmt.Errorf("%w; give --fixed-size to sample trees all the same", err)
	case errors.Is(err, coalescent.ErrNoLength):
		return fmt.Errorf("%w: give --length", err)
	case err != nil:
		return err
	}
	r.Printf("Data: %v.\n", a.Sites)

	a.Sites.Names = o.tipNames(r, a.Sites.Names)
	out, err := mcmc.NewWriter(r.Log("trace.log"), r.Log("trees.nex"), a.Sites.Names, a.Options, a.Scale)
	if err != nil {
		return err
	}
	a.Options.Draw = out.Write
	res, stopped := a.Run(ctx)
	if cli.Failed(stopped) {
		return stopped
	}
	o.report(r, res)
	return cmp.Or(out.Close(), stopped)
}

func (o *options) check() error {
	for flag, value := range map[string]float64{
		"rate": o.Rate, "rate-median": o.RatePrior.Median, "rate-sd": o.RatePrior.SD, "generation": o.Generation,
		"cutoff": o.Cutoff, "fixed-size": o.FixedSize, "length": float64(o.Length), "groups": float64(o.Groups),
		"samples": float64(o.Samples), "chains": float64(o.Chains), "thin": float64(o.Thin), "max-cycles": float64(o.MaxIter),
	} {
		if o.given(flag) && !(value > 0 && value < 1e100) {
			return cli.Usagef("--%s must be a positive number", flag)
		}
	}
	switch {
	case o.given("generation") && !o.given("rate") && o.dates == "":
		return cli.Usagef("--generation needs --rate or --dates")
	case (o.given("rate-median") || o.given("rate-sd")) && (o.given("rate") || o.dates == ""):
		return cli.Usagef("--rate-median and --rate-sd need --dates, and exclude --rate")
	case o.given("fixed-size") && (o.given("groups") || o.given("prior") && *o.prior != "constant"), o.given("root") && o.unrooted:
		return cli.Usagef("--fixed-size excludes --groups and --prior, and --root excludes --unrooted")
	case o.given("cutoff") && *o.prior != "skygrid", o.given("groups") && *o.prior != "skygrid" && *o.prior != "skyline":
		return cli.Usagef("--cutoff is for the skygrid, and --groups for that and the skyline")
	}
	return nil
}

func (o *options) readVariants(r *cli.Run) (v seq.Variants, err error) {
	if o.read.Region, err = seq.ParseRegion(o.region); err != nil {
		return v, cli.Usagef("--region: %w", err)
	}
	if o.keep != "" {
		o.read.Samples, err = cli.Read(r, o.keep, func(in io.Reader) ([]string, error) { return seq.ReadNames(in, o.keep) })
		if err != nil {
			return v, err
		}
		if o.Filter.Root != "" && !slices.Contains(o.read.Samples, o.Filter.Root) {
			o.read.Samples = append(o.read.Samples, o.Filter.Root)
		}
	}
	o.read.Name, o.read.Format = cli.InputName(r.Args[0]), r.ReadOptions.Format
	v, err = cli.Read(r, r.Args[0], func(in io.Reader) (seq.Variants, error) { return seq.ReadVariants(in, o.read) })
	for _, note := range v.Notes {
		r.Printf("Input: %s.\n", note)
	}
	v.Polarized = v.Polarized && !o.unrooted
	return v, err
}

func (o *options) tipNames(r *cli.Run, names []string) []string {
	if !o.plainNames {
		if fragile := tree.FragileNames(names); len(fragile) > 0 {
			r.Notef("ape or TreeAnnotator will misread names such as %q; --plain-names avoids that.", fragile[0])
		}
		return names
	}
	plain, table := tree.PlainNames(names), r.Table("names.tsv", "tip", "name")
	for i, name := range names {
		table.Row(plain[i], name)
	}
	return plain
}
