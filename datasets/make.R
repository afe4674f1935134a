# Writes the data sets that were reshaped or sampled from R packages. Run it in this folder.
# Needs AER, BGLR, BradleyTerry2, MASS, modeldata and plm.
from <- function(package, name, object = name) {
  found <- new.env()
  data(list = name, package = package, envir = found)
  found[[object]]
}
keep <- function(table, name) {
  write.csv(table, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")
}

states <- from("plm", "Produc")
states$state <- sub("TENNESSE$", "TENNESSEE", states$state)
keep(states, "states")

macro <- from("AER", "USMacroG")
keep(data.frame(quarter = paste0(floor(time(macro)), "Q", cycle(macro)), macro), "macro")

wages <- from("AER", "CPS1988")
set.seed(1988)
keep(wages[sample(nrow(wages), 4000), ], "wages")

meats <- as.data.frame(from("modeldata", "meats"))
spectra <- setNames(meats[1:100], sprintf("a%03d", 1:100))
keep(cbind(meats[c("water", "fat", "protein")], spectra), "meats")

games <- from("BradleyTerry2", "icehockey")
keep(with(games, data.frame(
  date = as.Date(as.character(date), "%Y%m%d"), home = opponent, away = visitor,
  home_goals = o_goals, away_goals = v_goals, home_ice = as.integer(home.ice)
)), "hockey")

mice <- from("BGLR", "mice", "mice.pheno")
markers <- from("BGLR", "mice", "mice.X")
set.seed(2006)
rows <- mice$cage %in% sample(unique(as.character(mice$cage)), 120)
markers <- markers[rows, seq(1, ncol(markers), by = 30)]
colnames(markers) <- sprintf("m%03d", seq_len(ncol(markers)))
keep(cbind(with(mice[rows, ], data.frame(
  weight = Obesity.EndNormalBW, length = Obesity.BodyLength, sex = GENDER, cage = cage
)), markers), "mice")

keep(from("MASS", "Pima.tr2"), "pima")

insurance <- from("MASS", "Insurance")
keep(setNames(insurance, tolower(names(insurance))), "insurance")
