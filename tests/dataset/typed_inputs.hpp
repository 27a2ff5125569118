// Inputs in the formats that people write themselves.
#pragma once

namespace assay::dataset {

inline constexpr const char* kHydroxideMol2 = R"(# Docked
@<TRIPOS>MOLECULE
hydroxide
 3 1 0 0 0
SMALL
GASTEIGER

@<TRIPOS>ATOM
      1 O1   0.0000 0.0000 0.0000 O.3  1 HOH1  -1.1001
      2 LP1  0.0000 0.5000 0.0000 LP   1 HOH1   0.0000
      3 H1   0.0000 0.0000 0.9700 H    1 HOH1   0.1000
@<TRIPOS>BOND
     1     1     3    1
)";

inline constexpr const char* kGaussianJobs = R"(%chk=a.chk
! A comment
#p B3LYP/6-31G(d) counterpoise=2
   units=(bohr, deg)

lithium
and a ghost

1,1 1,1 0,1
Li(Fragment=1, Iso=7)  -1  0. 0. 0.5
He-Bq(Fragment=2),0.0,0.0,4.0  ! the ghost
Bq 1.0 1.0 1.0

H 0
6-31G
****

--Link1--
# geom=allcheck

--link1--
# oniom(b3lyp/6-31g:uff)

layers

0 2 0 2 0 2
O-OH--0.4 0 0.0 0.0 0.0 H
1 0 0.0 0.0 0.97 L H 1
)";

/// Hydrogen peroxide, as in kOrcaZMatrices.
inline constexpr const char* kGaussianZMatrix = R"(# hf/sto-3g

peroxide

0 1
H
O1 1 roh
O2 O1 1.4 1 A
X 3 1.0 2 90.0 1 0.0
H 3 roh 2 a 1 -d 0

roh=0.97
a 100.0

d = -120.0
)";

inline constexpr const char* kOrcaJobs = R"(# Counterpoise
! PBE def2-SVP # a comment # TightSCF
%scf maxiter 50
end
*xyz 1 1
Li(1) 0 0 0.5$ M = 7.016
He : 0 0 4 newgto "def2-TZVP" end
DA 1 1 1
*
! Bohrs
$new_job
%coords
  CTyp xyz
  Charge -1
  Mult 3
  Units Angs
  coords
    O 0 0 0
    H 0 0 0.97
  end
end
)";

inline constexpr const char* kOrcaZMatrices = R"(! HF
* int 0 1
H 0 0 0 0.0 0.0 0.0
O 1 0 0 0.97 0.0 0.0
O 2 1 0 1.4 100.0 0.0
H 3 2 1 0.97 100.0 120.0
*
$new_job
* gzmt 0 1
H
O 1 0.97
O 2 1.4 1 100
H 3 0.97 2 100 1 120
*
)";

}  // namespace assay::dataset
