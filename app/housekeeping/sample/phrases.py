"""The sentences that synthetic tickets are made of. A name in braces is filled from `SLOTS`."""

SLOTS = {
    "amount": ["$19", "$49", "$120", "$348", "€29", "€96", "€410", "£35", "£180"],
    "month": ["January", "February", "March", "April", "June", "July", "September", "October", "November"],
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"],
    "people": ["8", "12", "25", "40", "75", "150", "300"],
    "page": ["dashboard", "calendar", "reports page", "project board", "timeline", "inbox"],
    "device": ["Android", "iPhone", "iPad", "Windows", "Mac"],
    "browser": ["Chrome", "Firefox", "Safari", "Edge"],
    "office": ["design studio", "dental practice", "school", "logistics firm", "charity", "law office", "bakery chain"],
    "colleague": ["colleague", "contractor", "office manager", "new starter", "team lead"],
}

# For each team, subjects and what the ticket says. The last few of each avoid the team's usual words.
TOPICS = {
    "billing": [
        ("Charged twice", "We were charged {amount} twice in {month}. Please refund the second payment."),
        ("Copy of {month} invoice", "Could you send the {month} invoice again? Our bookkeeper cannot find it."),
        ("VAT number missing", "Our VAT number is missing from the last three receipts, so we cannot file them."),
        ("Card declined", "The renewal was declined on {day}, although the bank says that the card is fine."),
        ("Cancelled but still paying", "I cancelled in {month} and there is another {amount} on my statement."),
        ("Paying by transfer", "We would like to pay by bank transfer from {month} onwards. Where do we send it?"),
        ("Wrong amount", "The invoice lists {people} seats, which is more than we have. Can it be reissued?"),
        ("Where is my refund?", "I was promised {amount} back on {day} and it has not reached my account."),
        ("Unexpected fee", "There is a fee of {amount} on this bill that I do not recognise."),
        ("Discount not applied", "The discount on our plan was left off the {month} invoice."),
        ("Error on the invoice", "The total is {amount} more than the lines add up to."),
        ("Price went up?", "You took {amount} this time, which is more than the price we agreed."),
        ("About {month}", "{amount} left our account on {day} and we cannot tell what it was for."),
    ],
    "tech": [
        ("App crashes on {device}", "Since the last update the app crashes when I open the {page}."),
        ("Blank {page}", "The {page} is blank in {browser}. Clearing the cache made no difference."),
        ("Export fails", "Exporting to CSV fails with an error once there are more than {people} rows."),
        ("API returns 500", "About one API call in ten has come back with a 500 since {day}."),
        ("Changes not syncing", "Edits made on {device} do not sync to the web version."),
        ("Very slow {page}", "The {page} takes ages to load, and sometimes ends in a timeout."),
        ("Webhooks stopped", "Our webhook has received nothing since {day}. The endpoint is up."),
        ("Is there an outage?", "None of our {people} users can open the {page}. We all see the same error."),
        ("Upload stuck", "Attachments get stuck at 99% in {browser} and never finish."),
        ("Dates are off by one", "Every date on the {page} is a day early. It looks like a time zone bug."),
        ("Invoice template broken", "The invoice template that we use for our own clients prints with no totals."),
        ("Profile pictures", "Profile pictures show sideways on {device} after the update."),
        ("A small wish", "It would be nice if the {page} kept my changes after I press Save."),
    ],
    "sales": [
        ("Quote for {people} seats", "We are a {office} and would like a quote for {people} seats."),
        ("Booking a demo", "Could we have a demo on {day}? We are comparing three products."),
        ("Discount for nonprofits?", "Do you offer a discount to a {office} of our size?"),
        ("Longer trial", "Our trial ends on {day}. Could we have two more weeks to evaluate it?"),
        ("Enterprise plan", "What does the enterprise plan add, and what would it cost for {people} people?"),
        ("Thinking of upgrading", "We may upgrade in {month}. Which plan includes the {page}?"),
        ("Security questionnaire", "Procurement needs a questionnaire filled in before we can buy."),
        ("Reseller terms", "We look after IT for a {office} and want to know your reseller pricing."),
        ("Annual pricing", "Is the price lower if we commit to a year?"),
        ("Before we decide", "If we purchase, could we pay by invoice instead of by card?"),
        ("Single sign-on", "Which plan would give {people} people sign-in through our own directory?"),
        ("API limits", "We are choosing a vendor. How many API calls would we be allowed?"),
        ("Would it suit us?", "We run a {office} on spreadsheets and wonder whether your product would fit."),
    ],
    "account": [
        ("Locked out", "I am locked out after too many attempts at my password."),
        ("No reset email", "The password reset email has not come, and it is not in my junk folder."),
        ("New phone", "I changed phones and lost my authenticator, so I cannot sign in."),
        ("Change of owner", "Our {colleague} left in {month}. Please transfer ownership of the account to me."),
        ("Invite expired", "The invite for our {colleague} expired. How do I give them access?"),
        ("Update my email address", "I need to change the email address on my profile."),
        ("Admin rights", "Could you make our {colleague} an admin? I do not have permission to."),
        ("Delete my account", "Please delete my account and everything stored in it."),
        ("Two logins", "I seem to have two accounts under different usernames. Can they be merged?"),
        ("Verification code", "The verification code goes to a number that I gave up in {month}."),
        ("Error when I log in", "It says that my user was deactivated by our {colleague}."),
        ("Who can see invoices?", "Our {colleague} should have a role that can see invoices and nothing else."),
        ("Someone has left", "Our {colleague} left on {day} and can still open the {page}."),
    ],
}

# Faults of a new receipt scanner. They are for the tech team.
LAUNCH_TOPICS = [
    ("The new scanner", "The scanner shows every receipt upside down."),
    ("Scanner cuts off the edge", "Half of each receipt shows black after I scan it."),
    ("Scanning is blurry", "A scanned receipt shows up too blurry to read."),
    ("Scanner skips a side", "The scanner only shows the front of a long receipt."),
]

VAGUE_SUBJECTS = ["Question", "Help", "Following up", "Hello", "Request", "(no subject)", "Re: your email"]
GREETINGS = ["", "", "", "Hi,", "Hello,", "Hi there,", "Dear support,", "Hello team,"]
ASIDES = ["Also:", "One more thing.", "Separately:", "While I am writing:"]
CLOSINGS = ["", "", "", "Thanks.", "Regards.", "Let me know.", "Please advise."]

URGENCY = {
    True: [
        "This is urgent.",
        "Please look at this immediately, as we are blocked.",
        "We have a deadline tonight.",
        "I need an answer today, within the hour if possible.",
        "Please treat this as a priority: it is blocking our work.",
        "We need this sorted ASAP.",
        "It is critical that we hear back quickly.",
        "Our board meets in 40 minutes and I need this by then.",
        "This cannot go on past noon today.",
        "It is an emergency for us, so please call right now.",
        "This is urgent, because our deadline is today.",
        "The auditors are in the building as I write.",
        "A client is on the other line about it.",
        "This cannot wait.",
    ],
    False: [
        *[""] * 8,
        "No rush.",
        "It is not urgent.",
        "Whenever you have a moment is fine.",
        "This can wait until next week.",
        "Reply when convenient; there is no hurry.",
        "Sometime this month would do.",
        "I only noticed today.",
        "Low priority.",
        "Nothing urgent, I am just curious.",
    ],
}

TONE = {
    "negative": [
        "This is unacceptable.",
        "I am frustrated and tired of chasing you.",
        "Frankly, the service has been terrible.",
        "I am not happy about this at all.",
        "We are very disappointed, and close to leaving.",
        "What a mess! It is ridiculous that I have to ask.",
        "Your last reply was useless, and a little rude.",
        "I am fed up with this.",
        "I am not impressed. This is poor.",
        "We used to love this product, and that makes it more disappointing.",
        "This is the third time that I have written.",
        "Oh great, another thing to deal with.",
    ],
    "neutral": [
        *[""] * 8,
        "I can send more details.",
        "A screenshot is attached.",
        "I could not find this in the help pages.",
        "Email is the best way to reach me.",
        "This is not a complaint.",
        "I am writing on behalf of our {colleague}.",
    ],
    "positive": [
        "We love the product, by the way!",
        "Your support has been excellent, and I appreciate it.",
        "Everyone here is delighted with the new {page}.",
        "Thanks for being so helpful last time.",
        "It is a brilliant tool and we enjoy using it.",
        "I am really impressed so far.",
        "Keep up the great work!",
        "We are very happy customers, and grateful for your help.",
        "It has been a wonderful change from our awful old system.",
        "You have saved us days of work this year.",
    ],
}

BACKGROUND = [
    "For background, we are a {office} with {people} people across two sites.",
    "We moved over from spreadsheets in {month}, and most of the office uses the {page} daily.",
    "Our {colleague} set everything up originally, so I may have some of the terms wrong.",
    "Half of us work on {device} and the rest use {browser} on shared machines.",
    "I went through the help centre and the community forum before writing to you.",
    "I have copied in our {colleague}, who keeps our records and knows the history.",
    "We spoke to somebody in your chat on {day}, who suggested that I put it in writing.",
    "Our busy season starts in {month}, when we take on temporary staff.",
    "We keep one workspace for each client, and archive it when the job is finished.",
    "Last year we had an unrelated problem with a payment, which was settled at the time.",
    "Our network is managed by an outside firm, and they have changed nothing lately.",
    "I am usually at my desk in the mornings, and out on visits after lunch.",
]
