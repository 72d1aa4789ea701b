package main

// skygridModel is a Skygrid of 50 cells under ramus's default priors for BEAST 1, with Jukes-Cantor in
// place of infinite sites and the operators of BEAUti. Its arguments are the taxa,
// the sequences, the number of steps and the steps between two draws.
const skygridModel = `<beast>
<taxa id="taxa">%[1]s</taxa>
<alignment id="alignment" dataType="nucleotide">%[2]s</alignment>
<patterns id="patterns" from="1" strip="false"><alignment idref="alignment"/></patterns>
<constantSize id="initial" units="years"><populationSize><parameter value="0.2"/></populationSize></constantSize>
<coalescentSimulator id="start"><taxa idref="taxa"/><constantSize idref="initial"/></coalescentSimulator>
<treeModel id="tree">
  <coalescentTree idref="start"/>
  <rootHeight><parameter id="Tree.height"/></rootHeight>
  <nodeHeights internalNodes="true"><parameter id="inner"/></nodeHeights>
  <nodeHeights internalNodes="true" rootNode="true"><parameter id="all"/></nodeHeights>
</treeModel>
<gmrfSkyGridLikelihood id="skygrid">
  <populationSizes><parameter id="skygrid.logPopSize" dimension="50" value="0"/></populationSizes>
  <precisionParameter><parameter id="skygrid.precision" value="10" lower="0"/></precisionParameter>
  <numGridPoints><parameter value="49"/></numGridPoints>
  <cutOff><parameter value="0.5"/></cutOff>
  <populationTree><treeModel idref="tree"/></populationTree>
</gmrfSkyGridLikelihood>
<strictClockBranchRates id="clock"><rate><parameter id="clock.rate" value="0.001" lower="0"/></rate></strictClockBranchRates>
<HKYModel id="jc">
  <frequencies><frequencyModel dataType="nucleotide"><frequencies><parameter value="0.25 0.25 0.25 0.25"/></frequencies></frequencyModel></frequencies>
  <kappa><parameter value="1"/></kappa>
</HKYModel>
<siteModel id="sites"><substitutionModel><HKYModel idref="jc"/></substitutionModel></siteModel>
<treeDataLikelihood id="data" useAmbiguities="false">
  <partition><patterns idref="patterns"/><siteModel idref="sites"/></partition>
  <treeModel idref="tree"/><strictClockBranchRates idref="clock"/>
</treeDataLikelihood>
<operators id="operators">
  <scaleOperator scaleFactor="0.75" weight="3"><parameter idref="clock.rate"/></scaleOperator>
  <upDownOperator scaleFactor="0.75" weight="3"><up><parameter idref="all"/></up><down><parameter idref="clock.rate"/></down></upDownOperator>
  <subtreeSlide size="1.0" gaussian="true" weight="30"><treeModel idref="tree"/></subtreeSlide>
  <narrowExchange weight="30"><treeModel idref="tree"/></narrowExchange>
  <wideExchange weight="3"><treeModel idref="tree"/></wideExchange>
  <wilsonBalding weight="3"><treeModel idref="tree"/></wilsonBalding>
  <scaleOperator scaleFactor="0.75" weight="3"><parameter idref="Tree.height"/></scaleOperator>
  <uniformOperator weight="30"><parameter idref="inner"/></uniformOperator>
  <gmrfGridBlockUpdateOperator scaleFactor="1.0" weight="2"><gmrfSkyrideLikelihood idref="skygrid"/></gmrfGridBlockUpdateOperator>
  <scaleOperator scaleFactor="0.75" weight="1"><parameter idref="skygrid.precision"/></scaleOperator>
</operators>
<mcmc chainLength="%[3]d" autoOptimize="true">
  <joint>
    <prior>
      <logNormalPrior mu="-11.512925" sigma="5" offset="0"><parameter idref="clock.rate"/></logNormalPrior>
      <normalPrior mean="4.605170" stdev="6"><subStatistic dimension="0"><parameter idref="skygrid.logPopSize"/></subStatistic></normalPrior>
      <gammaPrior shape="0.5" scale="200" offset="0"><parameter idref="skygrid.precision"/></gammaPrior>
      <gmrfSkyGridLikelihood idref="skygrid"/>
    </prior>
    <likelihood><treeDataLikelihood idref="data"/></likelihood>
  </joint>
  <operators idref="operators"/>
  <log logEvery="%[4]d" fileName="beast.log">
    <parameter idref="Tree.height"/><parameter idref="clock.rate"/><parameter idref="skygrid.precision"/><parameter idref="skygrid.logPopSize"/>
  </log>
  <logTree logEvery="%[4]d" nexusFormat="true" fileName="beast.trees"><treeModel idref="tree"/></logTree>
</mcmc>
</beast>`
