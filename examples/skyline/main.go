// Skyline infers genealogies and the history of population size from haploid
// sequences of low diversity, under the infinite-sites coalescent.
//
//	go run ./examples/skyline --demo
package main

import (
	"context"
	"embed"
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
		flags.StringVar(&o.filter.Root, "root", "", "take the sequence `NAME` as the ancestor of the others")
		flags.BoolVar(&o.unrooted, "unrooted", false, "do not take the 0 of ms output as ancestral")
		flags.StringVar(&o.keep, "keep", "", "use only the samples listed in `FILE`, one a line")
		flags.StringVar(&o.region, "region", "", "use only the sites in `REGION`, such as 576-16024 or MT:576-16024")
		flags.IntVar(&o.read.Replicate, "replicate", 0, "use replicate `K` of several in ms output")
		flags.IntVar(&o.filter.DropWorst, "drop-worst", 0, "leave out the `K` sequences with the most gaps and unknown bases")
		o.mask = cli.Choice(flags, "mask", "keep the most compatible sites, or mask by the paper's rule", "max", "greedy")
		flags.StringVar(&o.dates, "dates", "", "date the tips from the table `FILE`, or with \"names\" from the ends of their names")
		flags.Float64Var(&o.clock.Rate, "rate", 0, "`R` substitutions per site per year, for results in years and individuals (default with --dates: estimated)")
		flags.Float64Var(&o.clock.RatePrior.Median, "rate-median", 1e-5, "the median `R` of the log-normal prior on an estimated rate")
		flags.Float64Var(&o.clock.RatePrior.SD, "rate-sd", 5, "the standard deviation `SD` of its log")
		flags.Float64Var(&o.generation, "generation", 1, "`G` years a generation")
		flags.IntVar(&o.length, "length", 0, "`L` sites were sequenced (default: the complete columns, or the VCF's contig)")
		flags.Float64Var(&o.fixedSize, "fixed-size", 0, "fix the population size at `N`: individuals with --rate, else theta/2")
		o.prior = cli.Choice(flags, "prior", "how the size may change", "skyline", "skygrid", "constant", "exponential")
		flags.IntVar(&o.chain.Groups, "groups", 0, "infer `K` sizes (default: one an interval; 100 above 500 tips; 10 with --dates; 5 to 50 in a skygrid)")
		flags.Float64Var(&o.cutoff, "cutoff", 0, "the skygrid's last cell begins at time `T` (default: the root's age in a short run)")
		o.sampler = cli.Choice(flags, "sampler", "how to sample", samplers...)
		flags.IntVar(&o.chain.Samples, "samples", 0, "keep `K` draws in all (default: go on until converged)")
		flags.IntVar(&o.chain.Chains, "chains", 4, "run `C` chains")
		flags.IntVar(&o.chain.Thin, "thin", 0, "keep a draw every `CYCLES` (default: chosen in the burn-in)")
		flags.IntVar(&o.chain.MaxIter, "max-cycles", 0, "give up converging after `N` cycles a chain (default: 1000000; smc: 20000)")
		flags.BoolVar(&o.plainNames, "plain-names", false, "put names that any program reads in the trees, and list them in names.tsv")
		return o.run
	},
}

var samplers = []string{mcmc.Fast: "fast", mcmc.Paper: "paper", mcmc.SMC: "smc"}

func main() { program.Main() }

type options struct {
	given                         func(flag string) bool
	read                          seq.VariantOptions
	filter                        coalescent.FilterOptions
	chain                         mcmc.Options
	clock                         mcmc.Clock
	scale                         coalescent.Scale
	keep, region, dates           string
	mask, prior, sampler          *string
	generation, fixedSize, cutoff float64
	length                        int
	unrooted, plainNames          bool
}

func (o *options) run(ctx context.Context, r *cli.Run) error {
	if err := o.check(); err != nil {
		return err
	}
	sites, err := o.readSites(r)
	if err != nil {
		return err
	}
	data, err := sites.Phylogeny()
	if err != nil {
		return err
	}
	if data.NumSites() == 0 && !o.given("fixed-size") {
		return fmt.Errorf("%w (%v); give --fixed-size to sample trees all the same", mcmc.ErrImproper, sites)
	}
	if err := o.setUnits(r, sites); err != nil {
		return err
	}
	o.chain.Threads = r.Threads
	if err := o.setPrior(ctx, data); err != nil {
		return err
	}

	opt := o.chain
	opt.Sampler = mcmc.Sampler(slices.Index(samplers, *o.sampler))
	opt.Seed, opt.Resume, opt.Checkpoint = r.Seed, r.Resumed(), r.Checkpoint
	opt.Progress = func(s mcmc.Step) { r.Progress(s.Samples, opt.Samples, "%v, draws kept", s) }
	names := o.tipNames(r, sites.Names)
	out, err := mcmc.NewWriter(r.Log("trace.log"), r.Log("trees.nex"), names, opt, o.scale)
	if err != nil {
		return err
	}
	opt.Draw = out.Write
	res, stopped := mcmc.Run(ctx, data, opt)
	if cli.Failed(stopped) {
		return stopped
	}
	if err := out.Close(); err != nil {
		return err
	}
	if res.Samples > 0 {
		mcc, err := res.MCC(context.WithoutCancel(ctx), names, o.scale)
		if err != nil {
			return err
		}
		r.Write("mcc.nex", func(w io.Writer) error { return tree.WriteNexus(w, mcc) })
	}
	o.report(r, sites, res)
	return stopped
}

func (o *options) check() error {
	for flag, value := range map[string]float64{
		"rate": o.clock.Rate, "rate-median": o.clock.RatePrior.Median, "rate-sd": o.clock.RatePrior.SD, "cutoff": o.cutoff,
		"generation": o.generation, "length": float64(o.length), "fixed-size": o.fixedSize,
		"groups": float64(o.chain.Groups), "samples": float64(o.chain.Samples), "chains": float64(o.chain.Chains),
		"thin": float64(o.chain.Thin), "max-cycles": float64(o.chain.MaxIter),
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

// readSites reads, filters and masks the data.
func (o *options) readSites(r *cli.Run) (sites *coalescent.Sites, err error) {
	if o.region != "" {
		if o.read.Region, err = seq.ParseRegion(o.region); err != nil {
			return nil, cli.Usagef("--region: %w", err)
		}
	}
	if o.keep != "" {
		o.read.Samples, err = cli.Read(r, o.keep, func(in io.Reader) ([]string, error) { return seq.ReadNames(in, o.keep) })
		if err != nil {
			return nil, err
		}
		if o.filter.Root != "" && !slices.Contains(o.read.Samples, o.filter.Root) {
			o.read.Samples = append(o.read.Samples, o.filter.Root)
		}
	}
	o.read.Name, o.read.Format = cli.InputName(r.Args[0]), r.ReadOptions.Format
	v, err := cli.Read(r, r.Args[0], func(in io.Reader) (seq.Variants, error) { return seq.ReadVariants(in, o.read) })
	if err != nil {
		return nil, err
	}
	for _, note := range v.Notes {
		r.Printf("Input: %s.\n", note)
	}
	v.Polarized = v.Polarized && !o.unrooted
	sites, err = coalescent.Filter(v, o.filter)
	if drop, complete := coalescent.SuggestDrop(v, o.filter.Root); drop > o.filter.DropWorst && (err != nil || 2*sites.Complete < complete) {
		r.Notef("Missing calls cost most of the columns. With --drop-worst %d, %d would be complete.", drop, complete)
	}
	if err != nil {
		return nil, err
	}
	rule := map[string]coalescent.MaskRule{"max": coalescent.MaxCompatible, "greedy": coalescent.Greedy}[*o.mask]
	optimal, err := sites.Mask(rule)
	if !optimal && rule == coalescent.MaxCompatible {
		r.Printf("The search for the most compatible sites ran out of budget, and kept the best set that it found.\n")
	}
	r.Printf("Data: %v.\n", sites)
	return sites, err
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
